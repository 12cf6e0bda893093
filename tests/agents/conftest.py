from datetime import UTC, datetime

import pytest

from tests.agents.chat import Chat
from tests.agents.provider import ScriptedProvider


@pytest.fixture
def clock_start():
    """Noon UTC on Thursday 26 March 2026, three days before Europe's clocks change."""
    return datetime(2026, 3, 26, 12, tzinfo=UTC)


@pytest.fixture
def provider():
    with ScriptedProvider() as provider:
        yield provider
    assert provider.rejections == []


@pytest.fixture
def chat(cron, clock, provider):
    """Makes a conversation. `api`, `key` and `settings` go to the agent, and other keywords to the class."""
    return lambda **keywords: Chat(cron, clock, provider, **keywords)
