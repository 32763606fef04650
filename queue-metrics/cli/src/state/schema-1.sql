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
