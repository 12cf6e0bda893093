"""Turns times as written into seconds after midnight, refusing those that could be either half of the day."""

from .errors import ScheduleError
from .syntax import Node
from .units import DAY, HOUR, MINUTE
from .wording import clock_face
from .words import Clock, Mark, Word

_HALF_DAY = 12 * HOUR
_HOURS_OF = {
    "morning": range(12),
    "afternoon": range(12, 19),
    "evening": range(16, 24),
    # Both fives are here, so that "5 at night" is refused.
    "night": (*range(17, 24), *range(6)),
}


def read_times(nodes: list[Node], part: str | None) -> list[int]:
    clocks = [(node, word) for node in nodes for word in node.all("CLOCK")]
    times = []
    for (node, word), time in zip(clocks, _read_list([word for _, word in clocks], part), strict=True):
        shift = sum(number * (unit or MINUTE) for number, unit in read_marks(node))
        time += -shift if node.first("BEFORE") else shift
        if not 0 <= time < DAY:
            raise word.refused("reaches into another day", 'Give the time itself, as in "23:45".')
        times.append(time)
    return times


def read_window(node: Node, part: str | None) -> tuple[int, int]:
    """Return the window's ends. The second is past a day where it crosses midnight."""
    opening, closing = words = node.all("CLOCK")
    full_clock = _uses_full_clock(words)
    ends = (
        [DAY]
        if closing.value[:3] == (24, 0, 0) and not closing.value.meridiem
        else _candidates(closing, None, full_clock)
    )
    starts = _candidates(opening, part, full_clock)
    if len(ends) > 1 and not (part or opening.value.part):
        raise _either_half(closing)
    if part and closing.value.has_colon:
        ends = _halves(closing.value) if _could_be_either(closing.value) else ends
    # Nobody means the long way round by "9 to 5pm".
    (length, first), *others = sorted(((end - start) % DAY, start) for start in starts for end in ends)
    if length == 0:
        raise closing.refused("has a window that ends where it starts", "Leave it out to run all day.")
    if others and others[0][0] == length:
        raise _either_half(opening)
    for word in (closing, opening):
        # A colon means the 24-hour clock, but "9:00 to 5:00" and "1:30 to 3pm" are hardly meant that way.
        if length > _HALF_DAY and _could_be_either(word.value) and not full_clock:
            raise _either_half(word)
    return first, first + length


def read_marks(node: Node) -> list[Mark]:
    marks: list[Mark] = []
    for before, word in zip((None, *node.words), node.words, strict=False):
        if word.kind != "MARK":
            continue
        number, unit = word.value
        first = marks[-1].number if before and before.kind == "TO" else number
        if not first <= number < 60:
            raise word.refused("has no such minute or second", "Give numbers from 0 to 59, and ranges rising.")
        marks += [Mark(each, unit) for each in range(first, number + 1)]
    return marks


def _read_list(words: list[Word], part: str | None) -> list[int]:
    full_clock = _uses_full_clock(words)
    times: list[int] = []
    lender: Clock | None = None
    for word in reversed(words):
        clock = word.value
        candidates = _candidates(word, part, full_clock)
        shared = _borrowed(clock, lender, times[-1]) if lender else []
        if len(candidates) > 1 and len(shared) == 1:
            candidates = shared
        elif len(candidates) > 1 or (shared and shared != candidates and _could_be_either(clock) and not part):
            raise _either_half(word)
        times.append(candidates[0])
        if clock.meridiem or clock.part:
            lender = clock
    times.reverse()
    for index, word in enumerate(words):
        # In "9am and 5:30", the writer is not on the 24-hour clock.
        on_half_clock = any(earlier.value.meridiem or earlier.value.part for earlier in words[:index])
        if on_half_clock and _could_be_either(word.value) and times[index] <= max(times[:index]) and not part:
            raise _either_half(word)
    return times


def _borrowed(clock: Clock, lender: Clock, following: int) -> list[int]:
    """Return what a time may be, given a later one's "pm" or "at night"."""
    if lender.part:
        return [time for time in _halves(clock) if time // HOUR in _HOURS_OF[lender.part]]
    # "2 and 4pm" shares the "pm", but "9 and 5pm" doesn't.
    half = _HALF_DAY * (lender.meridiem == "pm")
    return [time for time in _halves(clock) if half <= time < following]


def _uses_full_clock(words: list[Word]) -> bool:
    clocks = [word.value for word in words if not word.value.meridiem]
    if any(not 1 <= clock.hour <= 12 for clock in clocks):
        return True
    return any(clock.padded for clock in clocks) and all(
        word.value.padded or (word.value.has_colon and word.value.hour >= 10) for word in words
    )


def _could_be_either(clock: Clock) -> bool:
    return 1 <= clock.hour <= 12 and not (clock.meridiem or clock.padded or clock.part)


def _halves(clock: Clock) -> list[int]:
    morning = clock.hour % 12 * HOUR + clock.minute * MINUTE + clock.second
    return [morning, morning + _HALF_DAY]


def _candidates(word: Word, part: str | None, full_clock: bool) -> list[int]:
    clock: Clock = word.value
    if clock.minute > 59 or clock.second > 59:
        raise word.refused("has no such minute or second", "Minutes and seconds run from 00 to 59.")
    if clock.hour > (12 if clock.meridiem else 23) or (clock.hour == 0 and clock.meridiem == "pm"):
        raise word.refused("has no such hour", 'Write 1 to 12 with am or pm ("1pm"), or "00:00" to "23:59".')
    if part and clock.part and part != clock.part:
        raise word.refused("names two parts of the day", 'Write the time with am or pm, as in "at 7pm".')
    part = clock.part or part
    candidates = _halves(clock)
    if clock.meridiem:
        candidates = [candidates[clock.meridiem == "pm"]]
    elif clock.padded or not 1 <= clock.hour <= 12 or (not part and (clock.has_colon or full_clock)):
        candidates = [candidates[clock.hour >= 12]]
    if not part:
        return candidates
    if part == "morning" and clock[:3] == (12, 0, 0) and not clock.meridiem:
        raise _either_half(word)
    if fitting := [time for time in candidates if time // HOUR in _HOURS_OF[part]]:
        return fitting
    raise word.refused(f"has a time that is not in the {part}", f'Leave "{part}" out, and write am or pm.')


def _either_half(word: Word) -> ScheduleError:
    clock: Clock = word.value
    if clock[:3] == (12, 0, 0):
        return word.refused("could mean noon or midnight", 'Write "noon" or "midnight".')
    face = f"{clock.hour}:{clock.minute:02}" if clock.minute else clock.hour
    repair = f'Write "{face}am", "{face}pm" or "{clock_face(_halves(clock)[1])}".'
    return word.refused("could mean morning or afternoon", repair)
