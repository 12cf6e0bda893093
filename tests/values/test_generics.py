"""Jobs like `Publish[Mail](...)`."""

import json
import typing
from typing import Any, Literal

import pytest
from pydantic import create_model

from elements_cron import Cron
from elements_cron.jobs.declaring.generics import make_class
from elements_cron.jobs.declaring.spelling import spelling_of, spelt
from tests.support.apps import until_job
from tests.values.generic_app import Mail, Publish, Render, Sms


async def test_a_worker_runs_classes_that_it_has_never_spelt(processes, database_url, db):
    async with (cron := Cron(database_url=database_url)).connect():
        abandoned = await Publish[int](message=1).schedule()
        await db.execute(
            "update elements.jobs set phase = 'running', state = 'running', attempts = 1, token = gen_random_uuid(), "
            "started_at = now(), worker = 'gone'"
        )
        worker = processes.elements("worker", "tests.values.generic_app:app", env={"DATABASE_URL": database_url})
        await worker.logged("is ready", 60)
        jobs = [
            Publish[Mail](message=Mail(to="a")),
            Publish[Sms](message=Sms(to="b")),
            Publish[list[Mail] | None](message=[Mail(to="c")]),
            Render[Sms](message=Sms(to="d")),
        ]
        # Each class has keys of its own.
        for job, job_id in [(job, await job.schedule(key="one")) for job in jobs]:
            assert await cron.jobs.result(job_id, timeout=60) == (repr(job.message), job.message)
        assert [job.name for job in await cron.jobs.list(Publish[Mail])] == ["Publish[Mail]"]
    await until_job(db, abandoned, "pending")
    assert "lacks" not in worker.output


@pytest.mark.parametrize(
    "argument",
    [Any, None, dict[str, Any], tuple[int, ...], Mail | Sms, Literal["a", 1], typing.List[int], Publish[Mail]],  # noqa: UP006
)
def test_a_spelling_gives_the_class_back(argument):
    made = spelt(json.loads(json.dumps(spelling_of(Publish[argument]))))
    assert made.__name__ == Publish[argument].__name__
    assert made.model_fields["message"].annotation == Publish[argument].model_fields["message"].annotation


def test_a_spelling_imports_nothing():
    assert not make_class("Publish[Zen]", ["tests.values.generic_app:Publish", "this:s"])
    assert not make_class("Publish[Gone]", ["tests.values.generic_app:Publish", "tests.values.generic_app:Gone"])
    assert make_class("Publish[bytes]", ["tests.values.generic_app:Publish", "builtins:bytes"])


def test_two_arguments_of_one_name_are_refused():
    assert Publish[Mail]
    with pytest.raises(TypeError, match=r"Two jobs are called 'Publish\[Mail\]'"):
        Publish[create_model("Mail")]
