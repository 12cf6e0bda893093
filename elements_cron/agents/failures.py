"""Which of pydantic-ai's errors are worth another attempt, and how they are recorded without the key."""

import re
from collections.abc import Awaitable
from typing import TypeVar

from pydantic_ai.durable_exec import NON_RETRYABLE_ERRORS
from pydantic_ai.exceptions import (
    FallbackExceptionGroup,
    ModelAPIError,
    ModelAuthenticationError,
    ModelContextWindowExceededError,
    ModelHTTPError,
    ModelNotFoundError,
    ModelQuotaExceededError,
    ModelRequestRejectedError,
)

from elements_cron.jobs.errors import JobFailed, RetryLater

T = TypeVar("T")

FINAL_ERRORS = (*NON_RETRYABLE_ERRORS, ModelRequestRejectedError, ModelQuotaExceededError)

_LIKE_A_KEY = re.compile(r"\bsk-[\w*.-]+|[\w-]{32,}")
_KEPT = ("model_name", "status_code", "retry_after", "in_stream", "phase", "timeout", "setting", "feature")
_SHORTEST_WAIT, _LONGEST_WAIT = 1.0, 30 * 86400.0


async def keeping_keys_out(work: Awaitable[T], *, waits: bool) -> T:
    """Providers and HTTP clients quote the key, so the original error and its frames stay here.

    If it `waits`, a provider's `Retry-After` is obeyed, which uses no attempt.
    """
    try:
        return await work
    except (ModelAPIError, FallbackExceptionGroup) as original:
        error = _without_key(most_telling(original))
    if waits and isinstance(error, ModelAPIError) and error.retry_after and not isinstance(error, FINAL_ERRORS):
        later = RetryLater(min(max(error.retry_after, _SHORTEST_WAIT), _LONGEST_WAIT))
        later.reason = f"The provider of {error.model_name} asked it to wait"
        raise later
    raise error


def most_telling(error: Exception) -> Exception:
    """Of several models' errors: one that may pass, else one that a shorter history may mend, else the last."""
    if not isinstance(error, FallbackExceptionGroup):
        return error
    errors = [most_telling(each) for each in reversed(error.exceptions)]
    return min(errors, key=lambda each: (isinstance(each, FINAL_ERRORS), not is_about_the_messages(each)))


def is_about_the_messages(error: Exception) -> bool:
    """Whether the history may be at fault. A provider seldom says which part of a request it rejects."""
    is_about_the_account = isinstance(error, ModelAuthenticationError | ModelNotFoundError)
    return isinstance(error, ModelRequestRejectedError) and not is_about_the_account


def is_overflow(error: Exception) -> bool:
    return isinstance(error, ModelContextWindowExceededError)


def as_failure(error: Exception) -> JobFailed:
    return JobFailed(str(error) if isinstance(error, ModelAPIError) else f"The agent could not go on. {_masked(error)}")


def _without_key(error: Exception) -> Exception:
    """A copy of the error with no API key in it. It keeps its class, which the agent's own hooks may test."""
    if not isinstance(error, ModelAPIError):
        return (JobFailed if isinstance(error, FINAL_ERRORS) else RuntimeError)(_masked(error))
    clean = RuntimeError.__new__(type(error))
    vars(clean).update({name: value if name in _KEPT else None for name, value in vars(error).items()})
    clean.message = _explained(error)
    clean.args = (clean.message,)
    return clean


def _explained(error: ModelAPIError) -> str:
    provider = f"The provider of {error.model_name}"
    status = f"HTTP {error.status_code}" if isinstance(error, ModelHTTPError) else type(error).__name__
    if isinstance(error, ModelAuthenticationError):
        return f"{provider} refused the API key ({status}). Check the key, and that it may use this model."
    if isinstance(error, ModelQuotaExceededError):
        return f"{provider} says that the account's quota is spent ({status}). Check its plan and billing."
    if isinstance(error, ModelRequestRejectedError):
        return f"{provider} rejected the request. {_masked(error)}"
    return f"{provider} is busy, failing or out of reach ({status})."


def _masked(error: Exception) -> str:
    return _LIKE_A_KEY.sub("[hidden]", str(error))
