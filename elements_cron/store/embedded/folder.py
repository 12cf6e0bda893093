"""The layout of `.elements/`. Later releases must read it too; docs/embedded.md describes it."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from elements_cron.errors import SetupError
from elements_cron.store.embedded.account import Account
from elements_cron.store.embedded.binaries import Binaries
from elements_cron.store.embedded.system_folder import SYSTEM_FOLDER, make_passable_folder, system_folder

_INITDB_OPTIONS = (
    *("--username=postgres", "--auth-local=trust", "--auth-host=reject"),
    # Text sorts by code point, so that no update of the system can put an index out of order.
    *("--encoding=UTF8", "--locale=C"),
)
# What knows the cases of all letters: Postgres itself from version 17, else Linux, else macOS. Failing those, ASCII.
_CASE_OPTIONS = (
    ("--locale-provider=builtin", "--builtin-locale=C.UTF-8"),
    ("--lc-ctype=C.UTF-8",),
    ("--lc-ctype=en_US.UTF-8",),
    (),
)


class Folder:
    def __init__(self, project: Path) -> None:
        self.top = project.resolve() / ".elements"
        self.path = self.top / "postgres"
        self.data = self.path / "data"
        self.log = self.path / "server.log"
        self.gate_lock = self.path / "gate.lock"
        self.users_lock = self.path / "users.lock"
        self.keeper_lock = self.path / "keeper.lock"

    @property
    def major(self) -> int | None:
        return int((self.data / "PG_VERSION").read_text()) if self.data.exists() else None

    def create(self, account: Account) -> None:
        """Makes what is missing. It runs before there is a lock to take, so each step is safe in a race."""
        make_passable_folder(self.top)
        with suppress(FileExistsError), (self.top / ".gitignore").open("x") as ignore:
            ignore.write("*\n")
        if not os.path.lexists(self.path):
            if account.is_current or account.can_reach(self.top):
                make_passable_folder(self.path)
            else:
                self._link_to_system_folder()
        if not self.path.exists():
            raise SetupError(
                f"The embedded database's data was in {self.path.readlink()}, which is gone. "
                f"Restore it, or delete {self.top} to start again with no data."
            )

    def check_access(self, account: Account) -> None:
        """Catches a project that was moved or copied since its data was made."""
        if not account.is_current and not account.can_reach(self.path.resolve()):
            raise SetupError(
                f"Postgres refuses to run as root, and user {account.uid} can't reach {self.path}. "
                f"Move that folder into {SYSTEM_FOLDER} and leave a symbolic link in its place."
            )
        if self.data.exists() and (owner := self.data.stat().st_uid) != account.uid:
            raise SetupError(
                f"{self.data} belongs to user {owner}, but Postgres runs as user {account.uid}. "
                f"Hand it over with `chown -R {account.uid}:{account.gid}`."
            )

    def initialise(self, account: Account, binaries: Binaries) -> None:
        """Builds the data under another name, so that an interrupted attempt is never taken for data."""
        for abandoned in self.path.glob("draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = Path(tempfile.mkdtemp(prefix="draft-", dir=self.path.resolve()))
        account.own(draft)
        for options in _CASE_OPTIONS:  # initdb refuses what it lacks before it writes anything.
            if (result := account.run(binaries.folder / "initdb", *_INITDB_OPTIONS, *options, draft)).returncode == 0:
                break
        else:
            raise SetupError(f"The embedded database could not be made in {self.path}:\n{result.stderr}")
        draft.rename(self.data)
        # uvicorn's reloader may be walking the draft just now, and dies if a folder vanishes under it.
        draft.symlink_to(self.data.name)

    def make_socket_folder(self, account: Account) -> Path:
        """Not in the project, whose path may pass a socket's limit of about 100 bytes.

        The name is the same at every start, so that running apps can reconnect.
        """
        identity = self.path.stat()
        sockets = Path(f"/tmp/elements-{account.uid}-{identity.st_dev:x}-{identity.st_ino:x}")
        with suppress(FileExistsError):
            sockets.mkdir(mode=0o700)
        # Whoever can reach the socket is the superuser, and anyone could have made this name.
        found = sockets.lstat()
        is_ours = found.st_uid in (account.uid, os.geteuid())
        if not (is_ours and stat.S_ISDIR(found.st_mode) and found.st_mode & 0o077 == 0):
            raise SetupError(f"{sockets} is not private, so it can't hold the database's socket. Delete it.")
        account.own(sockets)
        return sockets

    def _link_to_system_folder(self) -> None:
        # A random name, so that deleting .elements starts afresh and moving the project keeps its data.
        target = Path(tempfile.mkdtemp(prefix=f"{self.top.parent.name[:40]}-", dir=system_folder()))
        target.chmod(0o755)
        try:
            self.path.symlink_to(target)
        except FileExistsError:
            target.rmdir()
