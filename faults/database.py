"""A trial's Postgres: a primary, perhaps a synchronous standby, and the app's own role. Every call blocks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.postgres import Cluster, with_hosts

# By default a standby waits five seconds before it looks for its primary again.
_SETTINGS = {"wal_retrieve_retry_interval": "100ms"}

# No unique index: a second commit must be seen, not prevented.
_TABLES = """
    create role app login password '{password}';
    grant create on database postgres to app;
    create table commits (name text, tick bigint, pid integer);
    create table lapses (job bigint, worker text, claimed_at timestamptz, taken_at timestamptz);
    create table entries (ref text, what text);
    grant insert on commits, entries, lapses to app;
"""
# Only an attempt whose lease had run out, by Postgres's own clock, may be run beside.
_WATCH_LEASES = """
    create function note_lapse() returns trigger language plpgsql as $$
    begin
        insert into public.lapses select id, worker, started_at, clock_timestamp() from elements.jobs
        where token = old.token and phase in ('running', 'stopping');
        return null;
    end $$;
    create trigger lapse after delete on elements.job_leases for each row
    when (old.expires_at < clock_timestamp()) execute function note_lapse();
"""


@dataclass
class Servers:
    primary: Cluster
    standby: Cluster | None

    @property
    def app_url(self) -> str:
        return str(self.primary.url).replace("//postgres:", "//app:")

    @property
    def url_of_either(self) -> str:
        return str(with_hosts(self.app_url, *filter(None, (self.primary, self.standby))))

    def watch_leases(self) -> None:
        self.primary.execute(_WATCH_LEASES)

    def catch_up(self) -> None:
        """A commit whose client was cut off is seen before the standby has it. A promotion must not lose that."""
        if self.standby:
            self.standby.catch_up()

    def promote(self) -> None:
        assert self.standby
        self.standby.promote()
        self.primary, self.standby = self.standby, self.primary

    def renew_standby(self) -> None:
        assert self.standby
        self.standby.follow(self.primary)
        self.standby.make_synchronous()


@contextmanager
def running(folder: Path, *, standby: bool) -> Iterator[Servers]:
    with ExitStack() as stack:

        def start(**options: object) -> Cluster:
            cluster = stack.enter_context(Cluster(fsync=True, settings=_SETTINGS, **options))
            stack.callback(lambda: (folder / f"postgres-{cluster.port}.log").write_text(cluster.log))
            return cluster

        servers = Servers(start(), None)
        servers.primary.execute(_TABLES.format(password=servers.primary.password))
        if standby:
            servers.standby = start(standby_of=servers.primary)
            servers.standby.make_synchronous()
        yield servers
