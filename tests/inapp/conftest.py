from contextlib import nullcontext

import pytest
from fastapi import FastAPI


@pytest.fixture
def api(cron):
    cron.attach(api := FastAPI(lifespan=lambda _: nullcontext({"colour": "red"})))
    return api


@pytest.fixture
def seen():
    return []
