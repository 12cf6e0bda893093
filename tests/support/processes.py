"""Real child processes, with their output kept and their end assured."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support.waiting import eventually

REPOSITORY = Path(__file__).resolve().parents[2]


def find_program(name):
    # Debian keeps servers in sbin, which only root has on PATH.
    return shutil.which(name) or shutil.which(name, path="/usr/local/sbin:/usr/sbin")


def require_program(name):
    """The program's path. Without it the test is skipped, but fails in CI, where nothing may be left out."""
    import pytest

    if path := find_program(name):
        return path
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return give_up(f"{name} is not installed")


@contextmanager
def reserved_port():
    """A free loopback port that stays ours, even while its server is down."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        # Linux lets a server bind beside a socket that never listens, and offers the port to no one else.
        if sys.platform != "linux":
            holder.close()
        yield port


def is_listening(port):
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A child that leads its own process group, so that signals can reach its children too."""

    def __init__(self, argv, log, *, env, cwd, port=None):
        self.argv = [str(argument) for argument in argv]
        self.port = port
        self.url = f"http://127.0.0.1:{port}" if port else None
        self._log = log
        with log.open("wb") as output:
            self._child = subprocess.Popen(
                self.argv,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self.pid = self._child.pid

    @property
    def output(self):
        """Standard output and standard error so far, interleaved."""
        return self._log.read_text(errors="replace")

    @property
    def returncode(self):
        return self._child.poll()

    async def ready(self, timeout=30):
        """Waits until it listens, which uvicorn does once the lifespan has started."""
        await self._while_alive(lambda: is_listening(self.port), f"listen on {self.port}", timeout)
        return self

    async def logged(self, text, timeout=30):
        await self._while_alive(lambda: text in self.output, f"log {text!r}", timeout)

    async def exited(self, timeout=30):
        await eventually(lambda: self.returncode is not None, timeout, lambda: f"still running: {self}")
        return self.returncode

    def terminate(self):
        """SIGTERM to the process alone, as a supervisor sends it."""
        self._child.terminate()

    def interrupt(self):
        """SIGINT to the whole group, as Ctrl-C sends it."""
        self._signal_group(signal.SIGINT)

    def kill(self):
        self._signal_group(signal.SIGKILL)
        self._child.wait()

    def freeze(self):
        self._signal_group(signal.SIGSTOP)

    def thaw(self):
        self._signal_group(signal.SIGCONT)

    def __str__(self):
        return f"{' '.join(self.argv)} (pid {self.pid}, exit status {self.returncode})\n{self.output}"

    def _signal_group(self, number):
        # macOS answers EPERM for a group of zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    async def _while_alive(self, probe, goal, timeout):
        def check():
            ended = self.returncode is not None
            reached = probe()
            assert reached or not ended, f"ended and did not {goal}: {self}"
            return reached

        await eventually(check, timeout, lambda: f"did not {goal}: {self}")


class Processes:
    """Starts processes in `folder`. `env` adds to the environment, and a value of None removes from it."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.started = []
        self._cleanup = ExitStack()
        # A shell's background job ignores SIGINT. Children would inherit that, but they don't inherit a handler.
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
            signal.signal(signal.SIGINT, lambda *_: None)

    def start(self, argv, env=None, cwd=None, *, port=None):
        import_path = os.pathsep.join(filter(None, (str(REPOSITORY), os.environ.get("PYTHONPATH"))))
        merged = {**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONPATH": import_path, **(env or {})}
        process = Process(
            argv,
            self.folder / f"process-{len(self.started)}.log",
            env={name: str(value) for name, value in merged.items() if value is not None},
            cwd=cwd or self.folder,
            port=port,
        )
        self.started.append(process)
        self._cleanup.callback(process.kill)
        return process

    def uvicorn(self, target, *extra_args, env=None, cwd=None):
        port = self._cleanup.enter_context(reserved_port())
        argv = [sys.executable, "-m", "uvicorn", target, "--host", "127.0.0.1", "--port", port, *extra_args]
        return self.start(argv, env, cwd, port=port)

    def elements(self, *args, env=None, cwd=None):
        return self.start([sys.executable, "-m", "elements_cron.cli", *args], env, cwd)

    def close(self):
        self._cleanup.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
