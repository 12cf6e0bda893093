"""Making the tables on first start."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from elements_cron import SetupError, sql, transaction
from starlette.applications import Starlette

from crm.seed import seed
from crm.smtp import Smtp

SCHEMA = Path(__file__).with_name("schema.sql")


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[None]:
    Smtp.from_environment()  # A bad SMTP_URL should stop the deploy, not tomorrow's mail.
    try:
        await set_up()
    except ConnectionError as error:
        raise SetupError(f"{error}. The CRM needs it to start: check DATABASE_URL, or unset it.") from None
    yield


async def set_up() -> None:
    async with transaction() as connection:
        # Replicas and workers boot together. One does the work, and the others wait here and find it done.
        await sql("select pg_advisory_xact_lock(hashtext('crm set-up'))")
        if not await sql("select from pg_namespace where nspname = 'crm'"):
            await connection.execute(SCHEMA.read_text("utf-8"))
            await seed()
