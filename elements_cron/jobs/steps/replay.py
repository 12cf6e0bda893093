"""Which saved entry belongs to which call. A result goes only to the call that made it. Pure."""

from collections import defaultdict, deque
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from elements_cron.jobs.steps.calls import StepCall, site_of
from elements_cron.jobs.steps.loops import is_in_loop
from elements_cron.jobs.steps.sends import EarlierSends
from elements_cron.runtime.containment.tasks import NO_PARENT, Place
from elements_cron.store.jobs.journal import Entry


class Lineage(NamedTuple):
    """Places a step whatever order branches finish in: the `Place` of its task, and how many calls have been made
    from there with the same name, and with the same arguments too."""

    after: int
    parent: int
    same_name: int
    same_digest: int
    in_branch: int


class Replay:
    """`unread` has, by position, the entries that no call of this pass has taken. Until none is left, nothing new may
    run. The steps that are to be tried again are kept apart from them."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.unread: dict[int, Entry] = {}
        self.unfinished: dict[int, Entry] = {}
        self._by_call: defaultdict[object, deque[Entry]] = defaultdict(deque)
        self._by_lineage: dict[object, Entry] = {}
        self._failures: dict[int, int] = {}
        self._counts: dict[object, int] = {}
        self._reassigned: set[tuple[str, str | None]] = set()
        self._has_branches = False
        self._sends: list[Entry] = []
        for entry in entries:
            if entry.kind == "once":
                self._sends.append(entry)
                continue
            self._by_call[entry.kind, entry.name * (entry.kind != "gather"), entry.digest].append(entry)
            (self.unfinished if entry.status == "retrying" else self.unread)[entry.position] = entry
            if entry.lineage and entry.kind == "step":
                after, _, same_name, same_digest, in_branch = entry.lineage
                self._by_lineage[entry.name, after, same_name] = entry
                self._by_lineage[entry.name, after, same_digest, entry.digest] = entry
                self._has_branches |= bool(in_branch)
                if entry.horizon is not None:
                    self._failures[entry.position] = entry.horizon
        self.is_empty = not self._by_call

    @cached_property
    def sent(self) -> EarlierSends:
        return EarlierSends(self._sends)

    def lineage(self, name: str, digest: str, place: Place, *, in_branch: bool) -> Lineage:
        named, alike, counts = (name, place.after), (name, place.after, digest), self._counts
        same_name, same_digest = counts.get(named, 0), counts.get(alike, 0)
        counts[named], counts[alike] = same_name + 1, same_digest + 1
        return Lineage(place.after, place.parent, same_name, same_digest, int(in_branch))

    def first_unread(self) -> Entry | None:
        return next(iter(self.unread.values()), None)

    def has_unread_before(self, position: int) -> bool:
        return any(next(iter(entries), position) < position for entries in (self.unread, self.unfinished))

    def has_failure_before(self, position: int) -> bool:
        """One that is yet to be raised, of which the run had heard when it made the entry at this position."""
        return any(horizon <= position for horizon in self._failures.values())

    def find(self, kind: str, name: str, digest: str | None = None) -> Entry | None:
        """The first of an equal call. One with no digest, such as a wait, is equal to any of its name."""
        for known_by in (None, digest):
            equal = self._by_call.get((kind, name, known_by), deque())
            while equal and not self._is_left(equal[0]):
                equal.popleft()
            if equal:
                return equal[0]
        return None

    def find_exact(self, name: str, digest: str, lineage: Lineage) -> Entry | None:
        entry = self._by_lineage.get((name, lineage.after, lineage.same_digest, digest))
        return entry if entry and self._is_left(entry) else None

    def find_unfinished(self, name: str, lineage: Lineage) -> Entry | None:
        """So that a step whose arguments differ at each attempt still runs out of attempts."""
        if (own := self._in_place_of(name, lineage)) and own.position in self.unfinished:
            return own
        return next((entry for entry in self.unfinished.values() if entry.name == name), None)

    def wanted_position(self, name: str, digest: str, lineage: Lineage) -> float:
        """Of the entry that a call with no exact match is likely to take. Branches that have only changed places all
        give -1, so that thousands of them need not go on one by one."""
        equal = self.find("step", name, digest)
        if equal and equal.lineage and Lineage(*equal.lineage).parent == lineage.parent != NO_PARENT:
            return -1
        entry = equal or self._in_place_of(name, lineage)
        return entry.position if entry else float("inf")

    def reassign(self, name: str, lineage: Lineage, call: StepCall, before: float) -> Entry | None:
        """Outside a loop, a call that stands where the saved one stood is that call, with a new `now()` or address."""
        if not (entry := self._in_place_of(name, lineage)) and not self._has_branches:
            entry = self.first_unread()
        if not (entry and entry.position in self.unread and entry.position < before and entry.lineage):
            return None
        if (entry.kind, entry.name, entry.lineage[-1]) != ("step", name, lineage.in_branch) or is_in_loop(call.frames):
            return None
        (code, _, place), (old_code, _, old_place) = (
            site_of(call.frames).partition(" "),
            (entry.site or "").partition(" "),
        )
        if code == old_code and place != old_place:
            return None  # That one's condition no longer holds, and this is another call.
        self._reassigned.add((name, entry.digest))
        return entry

    def was_reassigned(self, name: str, digest: str) -> bool:
        """Whether this call's result has gone to an earlier one, which was then not the same call after all."""
        return (name, digest) in self._reassigned

    def take(self, entry: Entry) -> Entry:
        for entries in (self.unread, self.unfinished):
            entries.pop(entry.position, None)
        return entry

    def begin_raising(self, entry: Entry) -> None:
        """Not when it is taken, since its call may then wait for an earlier failure, and a later one slip past."""
        self._failures.pop(entry.position, None)

    def _in_place_of(self, name: str, lineage: Lineage) -> Entry | None:
        entry = self._by_lineage.get((name, lineage.after, lineage.same_name))
        return entry if entry and self._is_left(entry) else None

    def _is_left(self, entry: Entry) -> bool:
        return entry.position in self.unread or entry.position in self.unfinished
