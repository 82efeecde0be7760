"""crash.py STORE ACTION RUN_FOLDER: do the action on copies of the store, killed one step later each time."""

import itertools
import os
import shutil
import signal
import sys

import profdb

store, action, folder = sys.argv[1:]
ACTIONS = {
    "ingest": lambda db: db.ingest(folder, run="added"),
    "replace": lambda db: db.ingest(folder, replace=True),
    "tag": lambda db: db.tag("run", {"state": "new"}),
    "remove": lambda db: db.remove("run"),
}


def die_at(step):
    steps = itertools.count()

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & os.O_WRONLY
        if (writes or event in ("os.rename", "os.remove", "os.rmdir")) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


# So that no child has to import anything.
profdb.open(f"{store}.warm").ingest(folder)
for step in itertools.count():
    copy = shutil.copytree(store, f"{store}-{step}")
    if not (child := os.fork()):
        die_at(step)
        ACTIONS[action](profdb.open(copy))
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status != -signal.SIGKILL:
        sys.exit(status)
