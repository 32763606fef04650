-- Each `value` is MessagePack, packed with LZ4, and then a CRC-32 of that and of the row's key.

-- 'checkpoint': what goes with the parts of the checkpoint.
-- 'place': how far the journal reaches, and the files have been read.
-- 'sink NAME': what that sink has been sent.
CREATE TABLE notes (
    name TEXT PRIMARY KEY,
    value BLOB NOT NULL
) STRICT;

-- The saved replay, cut into parts.
CREATE TABLE checkpoint (
    part INTEGER PRIMARY KEY,
    value BLOB NOT NULL
) STRICT;

-- What has been read since the checkpoint.
CREATE TABLE journal (
    batch INTEGER PRIMARY KEY,
    value BLOB NOT NULL
) STRICT;

CREATE TABLE accounts (
    id INTEGER PRIMARY KEY,
    queue TEXT NOT NULL,
    user TEXT NOT NULL,
    partition TEXT NOT NULL,
    UNIQUE (queue, user, partition)
) STRICT;

-- What no late line can change any more. `start` is that of a quarter of an hour, in seconds since the epoch. The sums
-- have 128 bits, and so cannot be columns.
CREATE TABLE charges (
    start INTEGER NOT NULL,
    account INTEGER NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (start, account)
) STRICT, WITHOUT ROWID;

-- The ended apps that the saved replay no longer has. `finished` is in milliseconds since the epoch. The columns in lower
-- case are for searches, and `lower_others` has the user and the queue.
CREATE TABLE ended_apps (
    id TEXT NOT NULL,
    finished INTEGER NOT NULL,
    queue TEXT NOT NULL,
    user TEXT NOT NULL,
    outcome TEXT NOT NULL,
    lower_id TEXT NOT NULL,
    lower_name TEXT,
    lower_others TEXT NOT NULL,
    value BLOB NOT NULL
) STRICT;

CREATE INDEX ended_apps_by_id ON ended_apps (id);
CREATE INDEX ended_apps_by_end ON ended_apps (finished);
