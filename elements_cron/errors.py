"""The errors that more than one layer raises."""

from collections.abc import Collection, Iterable


class SetupError(Exception):
    """A setting, URL or database that the user must repair. The message says how."""


class Unavailable(ConnectionError):
    """Postgres did not answer. Trying again later may work."""


class NotFound(LookupError):
    """No task or job goes by that name or id."""

    def __init__(self, message: str, near: Iterable[str] = ()) -> None:
        self.near = list(near)
        super().__init__(message + did_you_mean(self.near))


def no_such_task(name: str, known: Iterable[str]) -> NotFound:
    return NotFound(f"There is no task called {name[:200]!r}.", near_names(name, known))


def no_such_job(job_id: int) -> NotFound:
    return NotFound(f"There is no job {job_id}. A finished job is pruned when its retention ends.")


def refuse_unknown(complaint: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            advice = did_you_mean(near_names(name, known)) or f" Choose from {', '.join(known)}."
            raise TypeError(f"{complaint} {name!r}.{advice}")


def near_names(name: str, known: Iterable[str], likeness: float = 0.6) -> list[str]:
    from difflib import get_close_matches  # An app that makes no mistake is spared its memory.

    by_folded = {candidate.casefold(): candidate for candidate in known}
    return [by_folded[match] for match in get_close_matches(name[:200].casefold(), by_folded, cutoff=likeness)]


def did_you_mean(names: list[str]) -> str:
    return f" Did you mean {' or '.join(map(repr, names))}?" if names else ""
