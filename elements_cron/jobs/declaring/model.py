"""What the rest of the package knows of a job class. `Job` adds the methods that users call."""

from typing import Any, ClassVar

from pydantic import ConfigDict

from elements_cron.jobs.declaring.options import JobOptions
from elements_cron.jobs.declaring.typed import Model


class JobModel(Model):
    __slots__ = ("_attempt",)
    __job_options__: ClassVar[JobOptions] = JobOptions()
    model_config = ConfigDict(extra="forbid")

    # To a type checker, any override fits this signature, so one may take dependencies.
    def run(self, *args: Any, **dependencies: Any) -> Any:
        """The work. Override it with an async method, or a plain one to run in a thread."""
        raise NotImplementedError
