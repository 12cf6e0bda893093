"""What type checkers see of a job class: its keywords, and what its `run` returns."""

from abc import ABCMeta
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Final, Literal, Protocol, TypeVar, dataclass_transform

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from elements_cron.jobs.declaring.backoff import BackoffOption
from elements_cron.jobs.declaring.limits import Limit
from elements_cron.settings import Duration

Result_co = TypeVar("Result_co", covariant=True)


class JobKeywords(ConfigDict, total=False):
    """Pydantic takes its own settings, such as `frozen=True`, out of a class's keywords."""

    name: str
    queue: str
    priority: int
    max_attempts: int
    timeout: Duration | None
    retention: Duration | None
    backoff: BackoffOption
    catch_up: Literal["all", "latest"]
    version: int
    limits: Limit | Iterable[Limit] | None
    process: bool
    abstract: bool


class Returning(Protocol[Result_co]):
    """A job, by what a call of its `run` gives."""

    def run(self, *args: Any, **keywords: Any) -> Result_co: ...
    def schedule_sync(self) -> int: ...


# Mypy's `always_false` can turn this off, for those who would rather have pydantic's plugin write the constructors.
CHECK_JOB_KEYWORDS: Final = True

if TYPE_CHECKING and CHECK_JOB_KEYWORDS:
    # Mypy and pyright check a class's keywords only if its metaclass is `type` or `ABCMeta`. Both lose sight of
    # pydantic's when another conflicts with it, and mypy then takes `ABCMeta` for whatever descends from a protocol.
    class _OtherMetaclass(type): ...

    class _AnyProtocol(Protocol): ...

    class _Conflicting(BaseModel, _AnyProtocol, metaclass=_OtherMetaclass): ...

    @dataclass_transform(kw_only_default=True, field_specifiers=(Field, PrivateAttr))
    class Model(_Conflicting, metaclass=ABCMeta): ...

else:
    Model = BaseModel  # type: ignore[assignment, misc]
