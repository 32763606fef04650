"""Writes state lines for a scheduler in Python: python3 producer.py | queue-metrics serve"""

import json
import time

latest = {}  # All that was last said about each thing that still exists, by op and id.


def write(line):
    print(json.dumps({**line, "at": int(time.time() * 1000)}), flush=True)


def state(kind, name, /, **fields):
    """Says what a node, an app or a container now is. Fields that are left out keep their values."""
    line = latest.setdefault((kind, name), {"op": f"set_{kind}", kind: name})
    line.update(fields)
    write(line)
    if fields.get("state") in ("completed", "failed", "killed", "finished", "preempted"):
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
state("app", "a1", queue="root.etl", user="ann", name="nightly", state="running")
for container in ("c1", "c2", "c3"):
    state("container", container, app="a1", resource={"memory-mb": 2048, "vcores": 1}, state="pending")
state("container", "c1", node="n1:8041", state="running")
state("container", "c2", node="n1:8041", state="running")
state("container", "c2", state="finished")
restate()
