"""interleave.py STORE ACTION RUN_FOLDER: do the action on copies of the store, with locks that do nothing.

Another node stores a run and cleans up in the middle of it, one step later each time.
"""

import fcntl
import itertools
import os
import shutil
import sys

import profdb
from profdb.store import commit, owners

store, action, folder = sys.argv[1:]
ACTIONS = {
    "replace": lambda db: db.ingest(folder, replace=True),
    "remove": lambda db: db.remove("run"),
    "vacuum": lambda db: db.vacuum(rebuild=True),
}
NOT_INTERRUPTED = 3
fcntl.flock = commit.time.sleep = lambda *_: None


def status_of(work, *arguments):
    if not (child := os.fork()):
        os._exit(work(*arguments))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def other_node(copy):
    owners._this_node = lambda: "0123"
    db = profdb.open(copy)
    db.ingest(folder, run="other")
    if action == "vacuum":
        db.ingest(folder, replace=True)
    return len(db.vacuum())


def interrupted(copy, step):
    steps = itertools.count()

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & os.O_WRONLY
        is_step = writes or event in ("os.rename", "os.remove", "os.rmdir", "os.listdir", "os.scandir")
        if is_step and str(arguments[0]).startswith(copy) and next(steps) == step:
            assert status_of(other_node, copy) == 0

    sys.addaudithook(hook)
    ACTIONS[action](profdb.open(copy))
    return 0 if next(steps) > step else NOT_INTERRUPTED


# So that no child has to import anything.
profdb.open(f"{store}.warm").ingest(folder)
profdb.open(f"{store}.warm").vacuum()
for step in itertools.count():
    copy = shutil.copytree(store, f"{store}-{step}")
    if status := status_of(interrupted, copy, step):
        shutil.rmtree(copy)
        sys.exit(status != NOT_INTERRUPTED)
