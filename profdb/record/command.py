"""Running the user's command as if profdb were not in between: with its streams, signals and status."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from profdb.model.errors import ProfdbError
from profdb.model.text import os_cause

_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
# Schedulers warn of a preemption with the last two.
PASSED_ON = (*_FROM_THE_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


@contextmanager
def running(command: list[str], environment: Mapping[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    """Leaves only when the command has ended, whatever goes wrong meanwhile."""
    try:
        process = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        advice = f" Try `-- python {command[0]}`." * command[0].endswith(".py")
        raise ProfdbError(f"Cannot run {command[0]}: {os_cause(error)}.{advice}") from error

    def pass_on(number: int, frame: object) -> None:
        # A second interrupt would cut short the checkpoint that the first one asks for.
        if not (number in _FROM_THE_KEYBOARD and _has_the_keyboard()):
            process.send_signal(number)

    before: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        before = {number: signal.signal(number, pass_on) for number in PASSED_ON}
    try:
        yield process
    finally:
        process.wait()
        for number, handler in before.items():
            signal.signal(number, handler)


def _has_the_keyboard() -> bool:
    """If so, the terminal has sent the signal to the command too."""
    with suppress(OSError), open("/dev/tty", "rb", 0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
