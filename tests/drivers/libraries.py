"""A transaction of each library, set up as users set it up. It commits unless its block raises."""

import asyncio
import json
from contextlib import asynccontextmanager, closing, contextmanager

import asyncpg
import psycopg
import psycopg.rows
import psycopg.types.json
import psycopg2.extensions
import psycopg2.extras
import sqlalchemy
import sqlalchemy.orm
from sqlalchemy.ext.asyncio import AsyncSession, async_scoped_session, async_sessionmaker, create_async_engine

# Sessions that are not in UTC, as on most laptops.
ZONE = "-c timezone=Asia/Kathmandu"


@contextmanager
def psycopg_plain(url):
    with psycopg.connect(url) as connection:
        yield connection


@contextmanager
def psycopg_customised(url):
    factories = {"row_factory": psycopg.rows.scalar_row, "cursor_factory": psycopg.RawCursor}
    with psycopg.connect(url, autocommit=True, options=ZONE, **factories) as connection, connection.transaction():
        psycopg.types.json.set_json_loads(lambda text: "spoilt", connection)
        psycopg.types.json.set_json_dumps(lambda value: '"spoilt"', connection)
        connection.adapters.register_dumper(list, psycopg.types.json.JsonbDumper)
        yield connection


@contextmanager
def psycopg2_customised(url):
    usual = psycopg2.extensions.adapters[list, psycopg2.extensions.ISQLQuote]
    psycopg2.extensions.register_adapter(list, psycopg2.extras.Json)
    try:
        with closing(psycopg2.connect(url, cursor_factory=psycopg2.extras.RealDictCursor, options=ZONE)) as connection:
            psycopg2.extras.register_default_jsonb(connection, loads=lambda text: "spoilt")
            with connection:
                yield connection
    finally:
        psycopg2.extensions.register_adapter(list, usual)


def engine_for(url, driver, create=sqlalchemy.create_engine):
    codecs = {"json_serializer": lambda value: '"spoilt"', "json_deserializer": lambda text: "spoilt"}
    return create(url.replace("postgresql:", f"postgresql+{driver}:"), poolclass=sqlalchemy.NullPool, **codecs)


@contextmanager
def sqlalchemy_session(url):
    with sqlalchemy.orm.Session(engine_for(url, "psycopg2")) as session:
        yield session
        session.commit()


@contextmanager
def sqlalchemy_scoped_session(url):
    session = sqlalchemy.orm.scoped_session(sqlalchemy.orm.sessionmaker(engine_for(url, "psycopg")))
    try:
        yield session
        session.commit()
    finally:
        session.remove()


def routing(url, is_write):
    """The class of a session that reads from a follower, where nothing can be written."""
    leader = engine_for(url, "psycopg")
    follower = engine_for(url, "psycopg").execution_options(postgresql_readonly=True)

    class Routing(sqlalchemy.orm.Session):
        def get_bind(self, mapper=None, clause=None):
            return leader if is_write(self, clause) else follower

    return Routing


@contextmanager
def sqlalchemy_routed_by_statement(url):
    session_class = routing(url, lambda _, clause: isinstance(clause, sqlalchemy.Update | sqlalchemy.Delete))
    with session_class() as session, session.begin():
        yield session


@contextmanager
def sqlalchemy_routed_by_flush(url):
    with routing(url, lambda session, _: session._flushing)() as session, session.begin():
        yield session


@contextmanager
def sqlalchemy_bound_by_table(url):
    binds = {sqlalchemy.Table("orders", sqlalchemy.MetaData()): engine_for(url, "psycopg")}
    with sqlalchemy.orm.sessionmaker(binds=binds).begin() as session:
        yield session


@contextmanager
def sqlalchemy_joined_to_a_connection(url):
    with (
        engine_for(url, "psycopg").begin() as connection,
        sqlalchemy.orm.Session(connection, join_transaction_mode="create_savepoint") as session,
        session.begin(),
    ):
        yield session


@contextmanager
def sqlalchemy_connection(url):
    with engine_for(url, "psycopg").begin() as connection:
        yield connection


@asynccontextmanager
async def asyncpg_customised(url):
    connection = await asyncpg.connect(url, server_settings={"timezone": "Asia/Kathmandu"})
    try:
        await connection.set_type_codec("jsonb", encoder=json.dumps, decoder=json.loads, schema="pg_catalog")
        async with connection.transaction():
            yield connection
    finally:
        await connection.close()


@asynccontextmanager
async def psycopg_async(url):
    async with await psycopg.AsyncConnection.connect(url, row_factory=psycopg.rows.namedtuple_row) as connection:
        yield connection


@asynccontextmanager
async def sqlalchemy_async_session(url):
    async with AsyncSession(engine_for(url, "asyncpg", create_async_engine)) as session:
        yield session
        await session.commit()


@asynccontextmanager
async def sqlalchemy_async_scoped_session(url):
    make = async_sessionmaker(engine_for(url, "asyncpg", create_async_engine))
    session = async_scoped_session(make, scopefunc=asyncio.current_task)
    try:
        yield session
        await session.commit()
    finally:
        await session.remove()


@asynccontextmanager
async def sqlalchemy_async_routed(url):
    leader = engine_for(url, "psycopg", create_async_engine)
    follower = leader.execution_options(postgresql_readonly=True)

    class Routing(sqlalchemy.orm.Session):
        def get_bind(self, mapper=None, clause=None):
            return (leader if self._flushing else follower).sync_engine

    async with async_sessionmaker(sync_session_class=Routing).begin() as session:
        yield session


@asynccontextmanager
async def sqlalchemy_async_connection(url):
    async with engine_for(url, "psycopg", create_async_engine).begin() as connection:
        yield connection


BLOCKING = [
    psycopg_plain,
    psycopg_customised,
    psycopg2_customised,
    sqlalchemy_session,
    sqlalchemy_scoped_session,
    sqlalchemy_routed_by_statement,
    sqlalchemy_routed_by_flush,
    sqlalchemy_bound_by_table,
    sqlalchemy_joined_to_a_connection,
    sqlalchemy_connection,
]
AWAITED = [
    asyncpg_customised,
    psycopg_async,
    sqlalchemy_async_session,
    sqlalchemy_async_scoped_session,
    sqlalchemy_async_routed,
    sqlalchemy_async_connection,
]
