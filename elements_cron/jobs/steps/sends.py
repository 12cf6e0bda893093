"""Which jobs and signals `run` has sent already, before it started again. Pure."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime

from elements_cron.store.jobs.journal import Entry

_DATE = rb"\d{4}-\d\d-\d\d"
_TIME = rb"[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?"
_UUID = rb"[0-9a-f]{8}-?[0-9a-f]{4}-?[147][0-9a-f]{3}-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}"
_TIMESTAMP = re.compile(_DATE + _TIME)
_CHANGEABLE = re.compile(b"%b(?:%b)?|%b" % (_DATE, _TIME, _UUID))


def without_times_and_uuids(send: bytes) -> bytes:
    return _CHANGEABLE.sub(b"", send)


def without_present_time(send: bytes, is_present: Callable[[float], bool]) -> bytes:
    def blank(found: re.Match[bytes]) -> bytes:
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(found[0].decode())
            # One with no zone may be from now() or from utcnow().
            if is_present(moment.timestamp()) or is_present(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()):
                return b""
        return found[0]

    return _TIMESTAMP.sub(blank, send)


class EarlierSends:
    """An entry's digest has a word for each job or signal: its own digest and its *likenesses*, joined by colons.

    A likeness is the digest of what is left of it without values that a replay might make anew.
    """

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._ids: defaultdict[tuple[str, str], deque[list[int]]] = defaultdict(deque)
        for entry in entries:
            row = json.loads(entry.result or "")
            for word, job_id in zip((entry.digest or "").split(), row.get("ids") or [row.get("id", 0)], strict=True):
                untaken = [job_id]  # Shared, so that it is taken once by any of its digests.
                for digest in word.split(":"):
                    self._ids[entry.name, digest].append(untaken)

    def take(self, method: str, digest: str) -> int | None:
        """The job's id, or 0 for a signal."""
        equal = self._ids.get((method, digest))
        while equal:
            if untaken := equal.popleft():
                return untaken.pop()
        return None
