"""The detached parent of Postgres, which stops it once no process holds the users' lock.

An app can't do that itself, since it may be killed. This file is run as a script and imports only the
standard library, so that the process stays small.
"""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

PATIENCE_AT_START = 2
PATIENCE_AFTER_CRASH = 60
PATIENCE_AT_STOP = 30


def keep(
    command: list[str], options: dict[str, Any], data: str, sockets: str, users_lock: int, keeper_lock: int
) -> None:
    unused = threading.Event()

    def watch_users() -> None:
        # Kept until this process ends, which makes a newcomer wait until Postgres has stopped.
        fcntl.flock(users_lock, fcntl.LOCK_EX)
        unused.set()

    threading.Thread(target=watch_users, daemon=True).start()
    try:
        give_up_at = time.monotonic() + PATIENCE_AT_START
        while not unused.is_set() and time.monotonic() < give_up_at:
            # Postgres would refuse if these name a pid that has been reused. It still refuses, by its
            # shared memory, while any process of an earlier server lives; hence the retries.
            for stale in (Path(data, "postmaster.pid"), *Path(sockets).iterdir()):
                stale.unlink(missing_ok=True)
            status = serve(subprocess.Popen(command, **options), unused)
            if status == 0:
                break
            if status < 0:
                give_up_at = time.monotonic() + PATIENCE_AFTER_CRASH
    finally:
        shutil.rmtree(sockets, ignore_errors=True)
        # Freed before the users' lock, so that the newcomer sees that it must start a keeper.
        os.close(keeper_lock)


def serve(server: subprocess.Popen[bytes], unused: threading.Event) -> int:
    while not unused.wait(0.25):
        if server.poll() is not None:
            return server.returncode
    server.send_signal(signal.SIGINT)
    try:
        return server.wait(PATIENCE_AT_STOP)
    except subprocess.TimeoutExpired:
        server.send_signal(signal.SIGQUIT)
        return server.wait()


if __name__ == "__main__":
    # A SIGTERM meant for every Python process must leave Postgres to the apps while they drain.
    signal.signal(signal.SIGTERM, lambda *_: None)
    if os.fork() == 0:  # So that the app has no child to reap.
        keep(**json.loads(sys.argv[1]))
