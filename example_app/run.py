"""What `make run` starts: three replicas and a worker, sharing one Postgres, until Ctrl-C."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
HOST = "127.0.0.1"
REPLICAS = 3
PATIENCE = 30
FROM_TERMINAL = {signal.SIGINT, signal.SIGHUP}

BANNER = """
The example CRM is running: three replicas and one worker.

  The app         {url}/
  Its mail        {url}/outbox
  Cron and jobs   {url}/_elements/cron

{processes}

Each tick runs on one replica. Kill one and the others carry on. To see the history:

  (cd {folder} && {python} -m elements_cron.cli db -sql \\
    "select name, ran_at, status, replica from elements.cron_runs order by ran_at desc limit 20")

Ctrl-C stops everything, and keeps the data.
"""


class Fleet:
    def __init__(self) -> None:
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        self.stopping = False
        for number in (*FROM_TERMINAL, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(self, "stopping", True))

    def start_replica(self, port: int) -> None:
        options = ["--host", HOST, "--port", str(port), "--workers", "1", "--log-level", "warning"]
        self._start(f"replica http://{HOST}:{port}", "uvicorn", "index:app", *options)

    def start_worker(self) -> threading.Event:
        """The event is set once it takes jobs. A worker has no port to probe, so this reads its log."""
        worker = self._start("worker", "elements_cron.cli", "worker", "index:app", stderr=subprocess.PIPE)
        ready = threading.Event()

        def relay() -> None:
            for line in worker.stderr or ():
                with suppress(OSError):  # The terminal may be gone, and the worker must still drain.
                    os.write(sys.stderr.fileno(), line)
                if b" is ready" in line:
                    ready.set()

        threading.Thread(target=relay).start()
        return ready

    def wait_until(self, ready: Callable[[], bool]) -> bool:
        """False if told to stop meanwhile."""
        while not self.stopping:
            for name in self._ended():
                sys.exit(f"The {name} did not start. Its own message says why.")
            if ready():
                return True
            time.sleep(0.05)
        return False

    def watch(self) -> None:
        while not self.stopping:
            if not self.children:
                sys.exit("Every process has ended.")
            for name in self._ended():
                print(f"The {name} has ended. Any others carry on.", flush=True)
            time.sleep(0.1)

    def stop(self) -> None:
        """The embedded Postgres stops with the last of them."""
        for child in self.children.values():
            child.terminate()
        deadline = time.monotonic() + PATIENCE
        for child in self.children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(max(0, deadline - time.monotonic()))
            child.kill()
            child.wait()

    def _start(self, name: str, *module: str, stderr: int | None = None) -> subprocess.Popen[bytes]:
        # `dev` opens the admin page to loopback, with a DATABASE_URL too. Jobs are left to the worker.
        environment = os.environ | {"ELEMENTS_DEV": "on", "ELEMENTS_WORKER": "off"}
        # Children inherit this mask, so they get one signal, from stop(). A second would cut their drain short.
        signal.pthread_sigmask(signal.SIG_BLOCK, FROM_TERMINAL)
        try:
            command = [sys.executable, "-m", *module]
            self.children[name] = subprocess.Popen(command, cwd=HERE, env=environment, stderr=stderr)
            return self.children[name]
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, FROM_TERMINAL)

    def _ended(self) -> list[str]:
        ended = [name for name, child in self.children.items() if child.poll() is not None]
        for name in ended:
            del self.children[name]
        return ended


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((HOST, port)) == 0


def free_ports() -> range:
    text, highest = os.environ.get("PORT", "").strip() or "8000", 65536 - REPLICAS
    if not (text.isdecimal() and len(text) <= 5 and 1 <= int(text) <= highest):
        sys.exit(f"PORT is {text!r}, not a number from 1 to {highest}. Try: make run PORT=8100")
    ports = range(int(text), int(text) + REPLICAS)
    for port in ports:
        try:
            socket.create_server((HOST, port)).close()
        except OSError as error:
            sys.exit(
                f"Port {port} can't be used: {os.strerror(error.errno or 0)}. The replicas need {ports[0]} to "
                f"{ports[-1]}. Choose others: make run PORT={8100 if abs(port - 8100) > 10 else 8200}"
            )
    return ports


def main() -> None:
    ports, fleet = free_ports(), Fleet()
    print("Starting the example CRM...", flush=True)
    try:
        # The worker goes first, so that a wrong setting is reported once, and no replica warns that it is missing.
        if not fleet.wait_until(fleet.start_worker().is_set):
            return
        for port in ports:
            fleet.start_replica(port)
        if fleet.wait_until(lambda: all(map(is_listening, ports))):
            processes = "\n".join(f"  pid {child.pid:<11} {name}" for name, child in sorted(fleet.children.items()))
            paths = {"folder": shlex.quote(str(HERE)), "python": shlex.quote(sys.executable)}
            print(BANNER.format(url=f"http://{HOST}:{ports[0]}", processes=processes, **paths), flush=True)
            fleet.watch()
    finally:
        fleet.stop()


if __name__ == "__main__":
    main()
