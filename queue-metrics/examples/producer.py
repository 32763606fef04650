"""Writes state lines for a scheduler in Python: python3 producer.py | queue-metrics serve"""

import json
import time

ENDS = ("completed", "failed", "killed", "detached", "finished", "preempted")
latest = {}  # All that was said about each node, and about each app and container that has not ended.


def write(line):
    print(json.dumps({**line, "at": int(time.time() * 1000)}), flush=True)


def state(kind, name, /, **fields):
    """Says what a node, an app or a container now is. Fields that are left out keep their values."""
    line = {"op": f"set_{kind}", kind: name, **fields}
    write(line)
    if kind != "node" and "state" in fields:
        line["since"] = int(time.time() * 1000)  # So that a reader that restarts does not count it as new.
    latest.setdefault((kind, name), {}).update(line)
    if fields.get("state") in ENDS:
        for key in [key for key, other in latest.items() if other.get(kind) == name]:
            del latest[key]  # An app takes its containers with it.


def restate():
    """Call this now and then. It heals lost lines, and fills a reader that has restarted."""
    write({"op": "begin_restate"})
    for kind in ("node", "app", "container"):
        for line in [line for key, line in latest.items() if key[0] == kind]:
            write(line)
    write({"op": "end_restate"})


state("node", "n1:8041", resource={"memory-mb": 65536, "vcores": 16}, state="active")
for app in ("a1", "a2"):
    state("app", app, queue="root.etl", user="ann", name="nightly", state="running")
for container, app in (("c1", "a1"), ("c2", "a1"), ("c3", "a2")):
    state("container", container, app=app, resource={"memory-mb": 2048, "vcores": 1}, state="pending")
state("container", "c1", node="n1:8041", state="running")
state("app", "a2", state="detached")
restate()
