"""A real, throwaway Postgres on a loopback port."""

import base64
import functools
import hashlib
import hmac
import itertools
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from elements_cron.store.embedded.account import Account
from elements_cron.store.embedded.binaries import binaries_in, find_binaries
from tests.support.processes import reserved_port
from tests.support.waiting import until


@functools.cache
def postgres_binaries():
    """Those in the folder that TEST_POSTGRES_BIN names, else the ones the embedded database would use."""
    account = Account.for_server()
    if not (chosen := os.environ.get("TEST_POSTGRES_BIN")):
        return find_binaries(account)
    binaries = binaries_in(Path(chosen).resolve(), account)
    assert binaries, f"TEST_POSTGRES_BIN: {chosen} has no postgres that user {account.uid} can run"
    return binaries


def server_folder(account, parent=None):
    """A new private folder for a server. pytest's own are closed to the user that root runs servers as."""
    folder = Path(tempfile.mkdtemp(prefix="elements-test-", dir=parent or "/tmp")).resolve()
    account.own(folder)
    if not account.can_reach(folder):
        folder.rmdir()
        raise AssertionError(f"user {account.uid} can't reach {parent}; choose another folder, or none")
    return folder


def folder_in_memory():
    """None unless there is plenty of room. Each test's tables are hundreds of files, which a disk is slow to delete."""
    shared = Path("/dev/shm")
    return shared if os.access(shared, os.W_OK) and shutil.disk_usage(shared).free > 6 * 2**30 else None


class Cluster:
    """Keeps its port and data through `stop`, `crash` and `start`. `close` deletes the data.

    The data goes in a new folder inside `folder`. Every login needs its password, as on a real host.
    With `standby_of` it starts as a copy of that running cluster, with its password, and streams from it.
    """

    def __init__(self, folder=None, *, fsync=False, tls=False, settings=None, standby_of=None):
        self.binaries = postgres_binaries()
        self.password = standby_of.password if standby_of else secrets.token_hex(12)
        self._primary = standby_of
        self._account = Account.for_server()
        self._numbers = itertools.count(1)
        self._server = None
        self._cleanup = ExitStack()
        self.port = self._cleanup.enter_context(reserved_port())
        self.folder = server_folder(self._account, folder)
        self._cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self.data = self.folder / "data"
        self.certificate = self.folder / "server.crt" if tls else None
        self.url = self.url_of("postgres")
        self.settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 300,
            "fsync": fsync,
            **({"ssl": True, "ssl_cert_file": self.certificate, "ssl_key_file": "../server.key"} if tls else {}),
            **(settings or {}),
        }

    @property
    def log(self):
        return (self.folder / "server.log").read_text(errors="replace")

    @property
    def pid(self):
        return self._server.pid

    def url_of(self, database):
        return f"postgresql://postgres:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self):
        if not self.data.exists():
            (self._copy_primary if self._primary else self._initialise)()
        # After a kill -9, Postgres refuses to start until the old backends have noticed and gone.
        until(self._is_up, 60, lambda: f"Postgres did not start:\n{self.log}")
        return self

    def stop(self):
        self._end(signal.SIGINT)

    def crash(self, *, kill=False):
        """An immediate stop, or with `kill` a kill -9. Either way the next start replays the log."""
        self._end(signal.SIGKILL if kill else signal.SIGQUIT)

    def configure(self, **settings):
        """Changes settings while it runs, also for open sessions. Those given at construction would win."""
        for name, value in settings.items():
            self.execute(f"alter system set {name} = '{value}'")
        loaded = self.execute("select pg_conf_load_time()")
        self._server.send_signal(signal.SIGHUP)
        until(lambda: self.execute("select pg_conf_load_time()") != loaded)

    def cheapen_logins(self):
        """SCRAM with one round in place of 4,096, for a cluster that is logged in to thousands of times."""
        salt = secrets.token_bytes(16)
        salted = hashlib.pbkdf2_hmac("sha256", self.password.encode(), salt, 1)
        stored = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
        server = hmac.digest(salted, b"Server Key", "sha256")
        parts = [base64.b64encode(part).decode() for part in (salt, stored, server)]
        self.execute("alter role postgres password 'SCRAM-SHA-256$1:{}${}:{}'".format(*parts))

    def make_synchronous(self):
        """From now on its primary's commits wait for this standby, so promoting it loses none of them."""
        self._primary.configure(synchronous_standby_names="*")
        until(lambda: self._primary.execute("select 1 from pg_stat_replication where sync_state = 'sync'"))

    def catch_up(self):
        position = self._primary.execute("select pg_current_wal_lsn()")
        until(lambda: self.execute(f"select pg_last_wal_replay_lsn() >= '{position}'") == "t")

    def fall_behind(self):
        """This standby receives nothing more."""
        self.configure(primary_conninfo="")
        until(lambda: not self.execute("select 1 from pg_stat_wal_receiver"))

    def follow(self, primary):
        """Throws its data away, and comes back on the same port as a standby of `primary`."""
        self.crash()
        shutil.rmtree(self.data)
        self._primary = primary
        self.start()

    def promote(self):
        self.configure(synchronous_standby_names="")  # Copied from a primary that had a standby to wait for.
        assert self.execute("select pg_promote()") == "t", f"The standby was not promoted:\n{self.log}"

    def new_database_name(self):
        return f"test_{next(self._numbers)}"

    def create_database(self):
        self.execute(f"create database {(name := self.new_database_name())}")
        return self.url_of(name)

    def drop_database(self, url):
        self.execute(f"drop database if exists {url.rpartition('/')[2]} with (force)")

    def execute(self, statement, database="postgres"):
        """Runs SQL as the superuser and returns what psql prints. Blocking, so it needs no event loop."""
        return self._run_client("psql", "-XAtq", "-d", database, "-c", statement).strip()

    def close(self):
        self.crash()
        self._cleanup.close()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def _run_client(self, program, *arguments):
        # The password goes by the environment, since any user can read a command line.
        login = {"PGHOST": "127.0.0.1", "PGPORT": str(self.port), "PGUSER": "postgres", "PGPASSWORD": self.password}
        options = self._account.process_options
        options["env"] |= login
        command = [self.binaries.folder / program, *arguments]
        return _checked(subprocess.run(command, capture_output=True, text=True, **options))

    def _copy_primary(self):
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        self._primary._run_client("pg_basebackup", *options, "--pgdata", self.data)

    def _initialise(self):
        password_file = self.folder / "password"
        password_file.write_text(self.password)
        self._account.own(password_file)
        options = ["--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
        if not self.settings["fsync"]:
            options.append("--no-sync")
        initdb = self.binaries.folder / "initdb"
        _checked(self._account.run(initdb, *options, "--pwfile", password_file, self.data))
        if self.certificate:
            request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
            names = ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
            files = ["-keyout", self.folder / "server.key", "-out", self.certificate]
            _checked(self._account.run("openssl", *request, *names, *files))
            (self.folder / "server.key").chmod(0o600)

    def _is_up(self):
        if self._server and self._server.poll() is not None:
            self._server = None
            assert "is still in use" in self.log[-500:], f"Postgres did not start:\n{self.log}"
        if self._server is None:
            settings = [f"--{name}={value}" for name, value in self.settings.items()]
            command = [self.binaries.folder / "postgres", "-D", self.data, *settings]
            with (self.folder / "server.log").open("ab") as log:
                self._server = subprocess.Popen(command, stdout=log, stderr=log, **self._account.process_options)
        try:
            words = (self.data / "postmaster.pid").read_text().split()
        except FileNotFoundError:
            return False
        return words[:1] == [str(self.pid)] and words[-1] == "ready"

    def _end(self, number):
        if self._server:
            self._server.send_signal(number)
            self._server.wait(60)
            self._server = None


def with_hosts(url, *clusters):
    """`url` with each of these as a host, in this order."""
    parts = urlsplit(url)
    hosts = ",".join(f"127.0.0.1:{cluster.port}" for cluster in clusters)
    return parts._replace(netloc=f"{parts.netloc.rpartition('@')[0]}@{hosts}").geturl()


def _checked(result):
    assert result.returncode == 0, f"{result.args[0]} failed:\n{result.stdout}{result.stderr}"
    return result.stdout
