"""Running the user's command as if profdb were not in between: with its streams, signals and status."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue

from profdb.model.errors import ProfdbError
from profdb.model.text import os_cause

# Schedulers warn of a preemption with the last two.
PASSED_ON = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
# Processes ignore this one, so it may as well be sent to the whole job.
ASKS_FOR_A_WINDOW = signal.SIGURG

# A scheduler signals a job's processes one after the other.
_SPREAD_SECONDS = 0.05
# It has the signals blocked. Asked, it names those that have come since it was last asked.
_WITNESS = """
import signal, sys
for _ in sys.stdin:
    print(*(int(signal.sigwait([number])) for number in signal.sigpending()), flush=True)
"""


@contextmanager
def running(
    command: list[str], environment: Mapping[str, str], ask_for_window: Callable[[], None]
) -> Iterator[subprocess.Popen[bytes]]:
    """Leaves only when the command has ended, whatever goes wrong meanwhile."""
    with ExitStack() as stack:
        is_main = threading.current_thread() is threading.main_thread()
        witness = stack.enter_context(_started_witness()) if is_main else None
        try:
            process = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            raise ProfdbError(cannot_run(command, error)) from error
        if witness:
            stack.enter_context(_passing_signals_on(process, witness))
            before = signal.signal(ASKS_FOR_A_WINDOW, lambda *_: ask_for_window())
            stack.callback(signal.signal, ASKS_FOR_A_WINDOW, before)
        try:
            yield process
        finally:
            process.wait()


def cannot_run(command: list[str], error: OSError) -> str:
    advice = f" Try `-- python {command[0]}`." * command[0].endswith(".py")
    return f"Cannot run {command[0]}: {os_cause(error)}.{advice}"


def _started_witness() -> subprocess.Popen[str]:
    """A signal does not say whom else it was sent to. One that reaches this process too has reached the command."""
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, PASSED_ON)
    try:
        words = [sys.executable, "-I", "-S", "-c", _WITNESS]
        return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


@contextmanager
def _passing_signals_on(process: subprocess.Popen[bytes], witness: subprocess.Popen[str]) -> Iterator[None]:
    """Only those that were sent to profdb alone. A second signal would cut short the checkpoint of the first."""
    arrived: SimpleQueue[int | None] = SimpleQueue()

    def pass_on() -> None:
        numbers: list[int | None] = []
        while None not in numbers and (first := arrived.get()):
            time.sleep(_SPREAD_SECONDS)
            numbers = [first, *(arrived.get() for _ in range(arrived.qsize()))]
            witnessed = _witnessed(witness)
            with suppress(ProcessLookupError):
                # A launcher such as `timeout` moves to a group of its own.
                is_in_our_group = os.getpgid(process.pid) == os.getpgrp()
                for number in filter(None, dict.fromkeys(numbers)):
                    if not (number in witnessed and is_in_our_group):
                        process.send_signal(number)

    before = {number: signal.signal(number, lambda number, _: arrived.put(number)) for number in PASSED_ON}
    thread = threading.Thread(target=pass_on, daemon=True)
    thread.start()
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        arrived.put(None)
        thread.join()


def _witnessed(witness: subprocess.Popen[str]) -> list[int]:
    assert witness.stdin and witness.stdout
    # Without its witness, profdb passes every signal on.
    with suppress(OSError):
        os.write(witness.stdin.fileno(), b"\n")
    return [int(word) for word in witness.stdout.readline().split()]
