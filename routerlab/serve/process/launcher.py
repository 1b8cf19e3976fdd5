"""Running a user's command against an endpoint that lasts as long as the command does."""

import contextlib
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from routerlab.config.files import find_config, load_config
from routerlab.errors import RouterlabError
from routerlab.serve.app import create_app
from routerlab.serve.deciders.decider import Decider
from routerlab.serve.http.access import Access
from routerlab.serve.process.command import LOG_FORMAT, body_memory, describe_start
from routerlab.serve.process.programs import Invocation, point_at_endpoint
from routerlab.serve.process.summary import SummarisingServices
from routerlab.serve.process.threaded import GRACE_S, HOST, ThreadedServer
from routerlab.serve.revisions import Revisions

NOT_FOUND, KILLED_BY = 127, 128  # exit statuses, as a shell gives them
KEYBOARD_SIGNALS = ("SIGINT", "SIGQUIT", "SIGBREAK")
ENDING_SIGNALS = ("SIGTERM", "SIGHUP")


def launch(command: Sequence[str], config_path: str | None, port: int, body_mib: int | None) -> int:
    """Serve while a command runs, print what it used, and return its exit status."""
    program = shutil.which(command[0])
    if not program:
        _tell(f"The command {command[0]!r} was not found. Install it, or give a program's path.")
        return NOT_FOUND
    file = find_config(config_path)
    config = load_config(file)
    access, memory, decider = Access(config, HOST), body_memory(body_mib), Decider(config)
    # However long it takes, or the command's first task would go to the default route.
    if not decider.loaded.wait(GRACE_S):
        _tell("Waiting for the decider to load.")
        decider.loaded.wait()
    services = SummarisingServices(Revisions(config, decider, file), memory)
    server = ThreadedServer(create_app(services, access), port)
    _tell(describe_start(file, server.url, config, decider))
    with _log_to_file(), _Child() as child:
        with server:
            status = child.run(program, point_at_endpoint(command, server.url, config))
        _tell(f"\n{services.summary()}")
    return status


class _Child:
    """The command's process. Inside `with`, signals are for it and do not end this process."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._ending_signal: int | None = None
        self._restore = contextlib.ExitStack()

    def __enter__(self) -> "_Child":
        # A terminal sends Ctrl-C to the command itself. SIG_IGN would be inherited by it.
        handlers = dict.fromkeys(KEYBOARD_SIGNALS, lambda number, frame: None)
        for name, handler in (handlers | dict.fromkeys(ENDING_SIGNALS, self._end)).items():
            number = getattr(signal, name, None)  # each system lacks some
            if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                self._restore.callback(signal.signal, number, signal.signal(number, handler))
        return self

    def __exit__(self, *_: object) -> None:
        self._restore.close()

    def run(self, program: str, invocation: Invocation) -> int:
        """Run the program to its end, and return its exit status."""
        # This process's variables stay as they are, since the config reads them when it changes.
        environment = os.environ | invocation.variables
        try:
            self._process = subprocess.Popen([program, *invocation.arguments], env=environment)
        except OSError as error:
            raise RouterlabError(
                f"{program} cannot be run: {error.strerror}. Check that it runs by itself."
            ) from None
        if self._ending_signal:  # it came while the process was starting
            self._end(self._ending_signal, None)
        status = self._process.wait()
        return status if status >= 0 else KILLED_BY - status

    def _end(self, number: int, frame: object) -> None:
        """Pass a signal on, and kill a process that does not end soon after it."""
        self._ending_signal = number
        if self._process:
            self._process.send_signal(number)
            killer = threading.Timer(GRACE_S, self._process.kill)
            killer.daemon = True
            killer.start()


@contextlib.contextmanager
def _log_to_file() -> Iterator[None]:
    """Keep the log off the terminal, which the command may be drawing on.

    Afterwards the file is named if it holds a warning, and is otherwise removed.
    """
    descriptor, path = tempfile.mkstemp(prefix="routerlab-", suffix=".log")
    os.close(descriptor)
    has_warnings = False

    def note_level(record: logging.LogRecord) -> bool:
        nonlocal has_warnings
        has_warnings |= record.levelno >= logging.WARNING
        return True

    handler = logging.FileHandler(path, encoding="utf-8")
    handler.addFilter(note_level)
    logging.basicConfig(format=LOG_FORMAT, handlers=[handler], force=True)
    logging.getLogger("routerlab").setLevel(logging.INFO)
    logging.captureWarnings(True)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        handler.close()
        if has_warnings:
            _tell(f"The endpoint logged warnings: {path}")
        else:
            Path(path).unlink(missing_ok=True)


def _tell(text: str) -> None:
    """Print on stderr, as stdout is the command's."""
    with contextlib.suppress(OSError):  # the terminal may have been closed
        print(text, file=sys.stderr, flush=True)
