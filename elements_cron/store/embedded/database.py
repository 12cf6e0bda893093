"""Sharing one Postgres between the processes of a project.

There are three file locks. Each process that has the database open holds a share of `users_lock`. `gate_lock` lets
one process at a time come or go. The keeper, which is Postgres's parent, holds `keeper_lock` as long as it lives.
"""

import fcntl
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from elements_cron.errors import SetupError
from elements_cron.store.embedded.account import Account
from elements_cron.store.embedded.binaries import find_binaries
from elements_cron.store.embedded.folder import Folder
from elements_cron.store.embedded.locks import holding, is_free, open_lock
from elements_cron.store.embedded.postmaster import PAUSE, Postmaster

_START_TIMEOUT = 120
_KEEPER = Path(__file__).with_name("keeper.py")


def exists(project: Path) -> bool:
    """Whether the project has an embedded database, running or not. Creates nothing."""
    folder = Folder(project)
    return os.path.lexists(folder.data) or folder.path.is_symlink()


class EmbeddedDatabase:
    """Both methods block, for seconds at worst, and may be called again."""

    def __init__(self, project: Path) -> None:
        self._folder = Folder(project)
        self._share: BinaryIO | None = None

    def open(self) -> str:
        """Starts Postgres unless another process has, and returns its URL, which holds no secret."""
        try:
            server = self._join()
        except OSError as error:
            raise SetupError(
                f"The embedded database can't use {error.filename or self._folder.top}: {error.strerror}. "
                "Run the app as the user that made it, in a folder that this user can write, "
                "or set DATABASE_URL."
            ) from error
        return f"postgresql://postgres@/postgres?host={quote(str(server.sockets))}&port={server.port}"

    def close(self) -> None:
        """If this was the last user, Postgres has stopped by the time it returns."""
        share, self._share = self._share, None
        if share is not None:
            # With the folder deleted there is no gate, and closing the share is enough for the keeper.
            with share, suppress(FileNotFoundError), holding(self._folder.gate_lock):
                self._leave(share)

    def _join(self) -> Postmaster:
        folder = self._folder
        account = Account.for_server(folder.data)
        folder.create(account)
        with holding(folder.gate_lock), ExitStack() as on_failure:
            if self._share is None:
                share = open_lock(folder.users_lock)
                on_failure.callback(self._leave, share)
                fcntl.flock(share, fcntl.LOCK_SH)
            else:
                share = self._share
            if is_free(folder.keeper_lock):
                self._start(account)
            server = self._wait_until_ready()
            on_failure.pop_all()
            self._share = share
            return server

    def _leave(self, share: BinaryIO) -> None:
        share.close()
        users = self._folder.users_lock
        # Every user has gone if the lock is free, or if the keeper has taken it outright.
        if is_free(users) or not is_free(users, fcntl.LOCK_SH):
            with holding(self._folder.keeper_lock):
                self._stop_orphan()

    def _start(self, account: Account) -> None:
        folder = self._folder
        folder.check_access(account)
        binaries = find_binaries(account, folder.major)
        if folder.major is None:
            folder.initialise(account, binaries)
        self._stop_orphan()
        data, sockets = str(folder.data.resolve()), str(folder.make_socket_folder(account))
        settings = ["--listen_addresses=", f"--unix_socket_directories={sockets}"]
        with suppress(FileNotFoundError):
            folder.log.replace(folder.log.with_suffix(".log.1"))
        with (
            open_lock(folder.users_lock) as users_lock,
            open_lock(folder.keeper_lock) as keeper_lock,
            folder.log.open("ab") as log,
        ):
            folder.log.chmod(0o600)  # Errors quote statements and rows.
            fcntl.flock(keeper_lock, fcntl.LOCK_EX)
            locks = {"users_lock": users_lock.fileno(), "keeper_lock": keeper_lock.fileno()}
            command = [str(binaries.folder / "postgres"), "-D", data, *settings]
            orders = {"command": command, "options": account.process_options, "data": data, "sockets": sockets}
            subprocess.run(
                [sys.executable, "-I", "-S", _KEEPER, json.dumps(orders | locks)],
                pass_fds=list(locks.values()),
                stdout=log,
                stderr=log,
                # Out of reach of the terminal's Ctrl-C, which would stop Postgres before the apps drain.
                start_new_session=True,
                **Account.current().process_options,
            )

    def _stop_orphan(self) -> None:
        """A server whose keeper was killed would otherwise run for ever."""
        if orphan := Postmaster.running_on(self._folder.data):
            orphan.stop()

    def _wait_until_ready(self) -> Postmaster:
        folder = self._folder
        deadline = time.monotonic() + _START_TIMEOUT
        while not is_free(folder.keeper_lock) and time.monotonic() < deadline:
            if (server := Postmaster.running_on(folder.data)) and server.is_ready:
                return server
            time.sleep(PAUSE)
        last_lines = "".join(f"\n    {line}" for line in folder.log.read_text(errors="replace").splitlines()[-5:])
        raise SetupError(
            f"The embedded database did not start. {folder.log} ends:{last_lines}\n"
            f"Repair that, or delete {folder.top} to start again with no data."
        )
