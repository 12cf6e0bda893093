"""The released versions: what each stored, and its code, taken from git."""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import asyncpg

from tests.support.processes import REPOSITORY

KEPT = Path(__file__).with_name("kept")


@dataclass(frozen=True)
class Release:
    commit: str
    schema_version: int

    @property
    def dump(self):
        """What it wrote, which needs no history. `keep.py` made it."""
        return KEPT / f"schema_{self.schema_version}.sql"

    async def restore(self, url):
        """Fills an empty database with the kept dump."""
        connection = await asyncpg.connect(url)
        await connection.execute(self.dump.read_text("utf-8"))
        await connection.close()

    def is_available(self):
        probe = ["git", "-C", REPOSITORY, "cat-file", "-e", f"{self.commit}:elements_cron"]
        return bool(shutil.which("git")) and subprocess.run(probe, capture_output=True).returncode == 0

    @functools.cached_property
    def folder(self):
        """Holds its `elements_cron` package until this process ends. Without history, the test is skipped."""
        if not self.is_available():
            import pytest

            pytest.skip(f"this checkout's history lacks {self.commit}. `git fetch --unshallow` brings it")
        unpacked = Path(tempfile.mkdtemp(prefix="elements-release-"))
        atexit.register(shutil.rmtree, unpacked, ignore_errors=True)
        # The embedded database's keeper may run as another user.
        unpacked.chmod(0o755)
        archive = subprocess.check_output(["git", "-C", REPOSITORY, "archive", self.commit, "elements_cron"])
        subprocess.run(["tar", "-x", "-C", unpacked], input=archive, check=True)
        return unpacked

    def environment(self, **variables):
        """An `env` for `Processes`, in which `elements_cron` is the release and `tests` is still today's."""
        return {"PYTHONPATH": os.pathsep.join(map(str, (self.folder, REPOSITORY))), **variables}

    def python(self, *arguments, stdin=None, cwd=None, **variables):
        """Runs Python on the release, to its end, and returns what it printed. Keywords are environment variables."""
        # Without -P the working directory comes first, and in the repository that holds today's package.
        command = [sys.executable, "-P", *map(str, arguments)]
        env = os.environ | {name: str(value) for name, value in self.environment(**variables).items()}
        result = subprocess.run(command, input=stdin, cwd=cwd or self.folder, env=env, capture_output=True, text=True)
        assert result.returncode == 0, f"the release failed:\n{result.stdout}{result.stderr}"
        return result.stdout


FIRST, LAST = RELEASES = Release("bec3c15", 8), Release("cbb23c7", 9)
