"""The user that Postgres runs as. It refuses to be root."""

import os
import pwd
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from elements_cron.errors import SetupError


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @classmethod
    def current(cls) -> Self:
        return cls(os.geteuid(), os.getegid())

    @classmethod
    def for_server(cls, data: Path | None = None) -> Self:
        """The current user. For root, the owner of existing `data`, else `postgres`, else `nobody`."""
        if os.geteuid() != 0:
            return cls.current()
        if data and data.exists() and (status := data.stat()).st_uid != 0:
            return cls(status.st_uid, status.st_gid)
        for name in ("postgres", "nobody"):
            try:
                entry = pwd.getpwnam(name)
            except KeyError:
                continue
            return cls(entry.pw_uid, entry.pw_gid)
        raise SetupError(
            'Postgres refuses to run as root, and this machine has no user "postgres" or "nobody". '
            "Add one with `useradd --system postgres`, or run the app as another user."
        )

    @property
    def is_current(self) -> bool:
        return self.uid == os.geteuid()

    @property
    def process_options(self) -> dict[str, Any]:
        """Keywords for `subprocess`. The app's secrets and PG* variables are kept from the server."""
        kept = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        options = {"cwd": "/", "env": kept | {"LC_ALL": "C", "TZ": "UTC"}, "stdin": subprocess.DEVNULL}
        if self.is_current:
            return options
        return options | {"user": self.uid, "group": self.gid, "extra_groups": []}

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, capture_output=True, errors="replace", **self.process_options)

    def can_reach(self, path: Path) -> bool:
        # Asking the kernel as that user takes ACLs and every parent folder into account.
        return self.run("/bin/sh", "-c", 'test -x "$0"', path).returncode == 0

    def own(self, path: Path) -> None:
        if not self.is_current:
            os.chown(path, self.uid, self.gid, follow_symlinks=False)
