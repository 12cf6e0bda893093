import pytest

from elements_cron import sql
from elements_cron.schedule import parse_duration


@pytest.fixture
def rows(cron, clock):
    """Runs a query in which {schema} is the harness's."""
    return lambda query, *args: sql(cron._lifecycle.connected().database.query(query), *args)


@pytest.fixture
def quietly(clock):
    """Moves the clock like `advance`, and returns the errors that it would have raised."""

    async def advance(duration=0):
        end, errors = clock.now + parse_duration(duration), []
        while True:
            try:
                await clock.advance(end - clock.now)
            except Exception as error:
                errors.append(error)
            else:
                return errors

    return advance


@pytest.fixture
def seen():
    """What a test's jobs did."""
    return []
