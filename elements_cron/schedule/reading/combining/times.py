"""Reads the clauses that say when in the day, refusing times that could be in either half of it."""

from itertools import pairwise

from ...describing.wording import clock_face, every_interval
from ...errors import TWO_SCHEDULES, ScheduleError
from ...values.times import Times, Window, clock_interval, times_of_day
from ...values.units import DAY, HOUR, MINUTE
from ..clauses import DAY_CLAUSES, Clause, Clauses, Face

_HALF_DAY = 12 * HOUR
# Each part of the day: its hours, and a time to suggest. Night has 05:00 and 17:00, so that "5 at night" is refused.
_PARTS = {
    "morning": (range(12), "9am"),
    "afternoon": (range(12, 19), "3pm"),
    "evening": (range(16, 24), "7pm"),
    "night": ((*range(17, 24), *range(6)), "11pm"),
}


def read_step(clauses: Clauses) -> int | None:
    """Return the interval in seconds, stated or implied, or None where there are only times of day."""
    stated = [each for each in clauses.frequencies if each.value.measure == "second"]
    if len(stated) == 2:
        inner, outer = sorted(stated, key=lambda each: each.value.size)
        size = outer.value.size
        # "of the hour" adds nothing to "every 5 minutes", but "every 15th minute of the hour" may be just the one.
        frames = (
            outer.kind == "scope"
            and size in (MINUTE, HOUR)
            and not (len(inner.words) > 2 and inner.words[-2].is_a("NTH"))
        )
        stated = [inner] if frames and inner.value.size < size and size % inner.value.size == 0 else stated
    if len(stated) > 1:
        raise stated[1].refused("has two intervals", f"Keep one. {TWO_SCHEDULES}")
    offsets = clauses.all("offsets")
    if stated or not offsets:
        return stated[0].value.size if stated else None
    dials: list[int] = [clause.value.dial for clause in offsets if clause.value.dial]
    if not dials and not clauses.one("window") and (clauses.one(*DAY_CLAUSES) or clauses.frequencies):
        raise offsets[0].refused("doesn't say which hours", 'Add "every hour", or give a time such as "00:15".')
    in_seconds = all(unit == 1 for clause in offsets for _, unit in clause.value.marks)
    return max(dials, default=MINUTE if in_seconds else HOUR)


def read_times_of_day(clauses: Clauses) -> Times:
    if window := clauses.one("window"):
        raise window.refused("doesn't say how often in that window", 'Add an interval, such as "every 15m".')
    if clauses.one("times") and (start := clauses.one("start_time")):
        raise start.refused("has both a time and a starting time", "Keep one.")
    return times_of_day(_read_times(clauses.all("times", "start_time"), _part(clauses)) or [0])


def read_interval(clauses: Clauses, step: int, window: Clause | None) -> Times:
    """Read an interval that falls on the local clock."""
    start, part = clauses.one("start_time"), _part(clauses)
    if window and start:
        raise start.refused("has both a window and a starting time", "Keep the window: it counts from its start.")
    ends = _read_window(window, part) if window else _from_start(start, step, part) if start else None
    times = clock_interval(step, ends, *_offsets(clauses, step))
    if not times.seconds:
        raise (window or clauses).refused("never runs within that window", "Widen the window.")
    if not (listed := clauses.all("times")):
        return times
    # In "every 12 hours at 6am and 6pm" the times only spell the interval out.
    if not clauses.one("window", "start_time", "offsets") and len(listed[0].value) > 1:
        seconds = sorted(set(_read_times(listed, part)))
        if DAY % step == 0 and seconds == list(range(seconds[0] % step, DAY, step)):
            return clock_interval(step, (seconds[0], seconds[-1]))
    if any(before.kind == "start" and after is listed[0] for before, after in pairwise(clauses.in_order)):
        repair = f'A start is a whole day. Give the date alone, or keep to hours: "{every_interval(step)} 9am-5pm".'
        raise listed[0].refused("has an interval that starts at a time of day", repair)
    repair = f'Write "{every_interval(step)} between 9am and 5pm", "every hour at :15" or "every day at 9am".'
    raise listed[0].refused("has both an interval and a time of day", repair)


def read_excepted_hours(clauses: Clauses, times: Times | None) -> frozenset[Window]:
    windows = {_read_window(clause, None) for clause in clauses.excepted if clause.kind == "window"}
    for clause in (clause for clause in clauses.excepted if clause.kind == "times"):
        for time in _read_times([clause], None):
            if not clause.shared and not (times and (time in times.seconds or time + DAY in times.seconds)):
                repair = 'Except a window, as in "except between 3am and 3:59am".'
                raise clause.refused("excepts a time at which it doesn't run", repair)
            windows.add((time, time))
    return frozenset(windows)


def _part(clauses: Clauses) -> str | None:
    if (part := clauses.one("part")) and not clauses.one("times", "window", "start_time"):
        repair = f'Add a time, such as "at {_PARTS[part.value][1]}", or a window with "between".'
        raise part.refused(f"doesn't say what time in the {part.value}", repair)
    return part.value if part else None


def _from_start(start: Clause, step: int, part: str | None) -> Window:
    [first] = _read_times([start], part)
    if first >= step or part:
        # "every 2 hours starting at 9am" may stop at midnight or go on until 7am.
        until_midnight, all_round = first + (DAY - 1 - first) // step * step, first - step
        choices = [f'"between {clock_face(first)} and {clock_face(end)}"' for end in (until_midnight, all_round)]
        repair = choices[1] if until_midnight == first else " or ".join(dict.fromkeys(choices))
        raise start.refused("doesn't say when to stop", f"Write {repair}.")
    return first, first + DAY - step


def _offsets(clauses: Clauses, step: int) -> tuple[set[int], set[int]]:
    found: dict[int, set[int]] = {MINUTE: set(), 1: set()}
    latest: dict[int, Clause] = {}
    for clause in clauses.all("offsets"):
        marks, direction, dial = clause.value
        if clause.opens_with("STARTING", "FROM") and len(marks) > 1:
            raise clause.refused("has several starting points", 'Give one, or list them: "every hour at :05 and :10".')
        for number, stated_unit in marks:
            # A bare "quarter past" is past the hour, however short the interval.
            unit = stated_unit or (1 if (dial or (HOUR if direction else step)) <= MINUTE else MINUTE)
            if direction < 0 and step > 60 * unit:
                raise clause.refused("doesn't show which hours that is before", 'Count forward: "at minute 50".')
            found[unit].add(-number % 60 if direction < 0 else number)
            latest[unit] = clause
    for unit, clause in latest.items():
        found[unit] = found[unit] if step % (60 * unit) == 0 else {_phase(found[unit], unit, step, clause)}
    return found[MINUTE], found[1]


def _phase(numbers: set[int], unit: int, step: int, clause: Clause) -> int:
    """Return where an interval shorter than the dial begins on it."""
    dial, name = 60 * unit, "minute" if unit == MINUTE else "second"
    if dial % step or step % unit or step == unit:
        repair = 'Write "every hour at minute 15", or count from a time of day: "between 00:10 and 23:59".'
        raise clause.refused(f"has an interval that can't keep to that {name}", repair)
    stride = step // unit
    phase = min(numbers) % stride
    on_the_half_hour = numbers == {stride} == {30} and clause.value.dial == HOUR
    if numbers not in ({phase}, set(range(phase, 60, stride))) and not on_the_half_hour:
        listed = f"{every_interval(dial)} at {name} 5 and 35"
        repair = f'Write "{every_interval(step)} starting at {name} {phase}", or list each one: "{listed}".'
        raise clause.refused(f"has a {name} that doesn't fit the interval", repair)
    return phase


def _read_window(clause: Clause, part: str | None) -> Window:
    opening, closing = faces = clause.value
    full_clock = _uses_full_clock(faces)
    is_day_end = closing[1:4] == (24, 0, 0) and not closing.meridiem
    ends = [DAY] if is_day_end else _candidates(closing, None, full_clock)
    starts = _candidates(opening, part, full_clock)
    if len(ends) > 1 and not (part or opening.part):
        raise _either_half(closing)
    if part and closing.has_colon and _could_be_either(closing):
        ends = _halves(closing)
    # Nobody means the long way round by "9 to 5pm".
    (length, first), *others = sorted(((end - start) % DAY, start) for start in starts for end in ends)
    if length == 0:
        raise closing.word.refused("has a window that ends where it starts", "Leave it out to run all day.")
    if others and others[0][0] == length:
        raise _either_half(opening)
    for face in (closing, opening):
        # A colon means the 24-hour clock, but "9:00 to 5:00" and "1:30 to 3pm" are hardly meant that way.
        if length > _HALF_DAY and _could_be_either(face) and not full_clock:
            raise _either_half(face)
    return first, first + length


def _read_times(clauses: list[Clause], part: str | None) -> list[int]:
    faces: list[Face] = [face for clause in clauses for face in clause.value]
    full_clock = _uses_full_clock(faces)
    times: list[int] = []
    lender: Face | None = None
    for face in reversed(faces):
        candidates = _candidates(face, part, full_clock)
        shared = _borrowed(face, lender, times[0]) if lender else []
        if len(candidates) > 1 and len(shared) == 1:
            candidates = shared
        elif len(candidates) > 1 or (shared and shared != candidates and _could_be_either(face) and not part):
            raise _either_half(face)
        times.insert(0, candidates[0])
        lender = face if face.meridiem or face.part else lender
    for index, face in enumerate(faces):
        # In "9am and 5:30", the writer is not on the 24-hour clock.
        on_half_clock = any(earlier.meridiem or earlier.part for earlier in faces[:index])
        if on_half_clock and _could_be_either(face) and times[index] <= max(times[:index]) and not part:
            raise _either_half(face)
        if not 0 <= times[index] + face.past < DAY:
            raise face.word.refused("reaches into another day", 'Give the time itself, as in "23:45".')
    return [time + face.past for time, face in zip(times, faces, strict=True)]


def _borrowed(face: Face, lender: Face, following: int) -> list[int]:
    """Return what a time may be, given a later one's "pm" or "at night"."""
    if lender.part:
        return [time for time in _halves(face) if time // HOUR in _PARTS[lender.part][0]]
    # "2 and 4pm" shares the "pm", but "9 and 5pm" doesn't.
    return [time for time in _halves(face) if _HALF_DAY * (lender.meridiem == "pm") <= time < following]


def _uses_full_clock(faces: list[Face]) -> bool:
    plain = [face for face in faces if not face.meridiem]
    all_padded = all(face.padded or (face.has_colon and face.hour >= 10) for face in faces)
    return any(not 1 <= face.hour <= 12 or (face.padded and all_padded) for face in plain)


def _could_be_either(face: Face) -> bool:
    return 1 <= face.hour <= 12 and not (face.meridiem or face.padded or face.part)


def _halves(face: Face) -> list[int]:
    morning = face.hour % 12 * HOUR + face.minute * MINUTE + face.second
    return [morning, morning + _HALF_DAY]


def _candidates(face: Face, part: str | None, full_clock: bool) -> list[int]:
    if face.minute > 59 or face.second > 59:
        raise face.word.refused("has no such minute or second", "Minutes and seconds run from 00 to 59.")
    if face.hour > (12 if face.meridiem else 23) or (face.hour == 0 and face.meridiem == "pm"):
        raise face.word.refused("has no such hour", 'Write 1 to 12 with am or pm ("1pm"), or "00:00" to "23:59".')
    if part and face.part and part != face.part:
        raise face.word.refused("names two parts of the day", 'Write the time with am or pm, as in "at 7pm".')
    part, candidates = face.part or part, _halves(face)
    if face.meridiem:
        candidates = [candidates[face.meridiem == "pm"]]
    elif face.padded or not 1 <= face.hour <= 12 or (not part and (face.has_colon or full_clock)):
        candidates = [candidates[face.hour >= 12]]
    if part == "morning" and face[1:4] == (12, 0, 0) and not face.meridiem:
        raise _either_half(face)
    if fitting := [time for time in candidates if not part or time // HOUR in _PARTS[part][0]]:
        return fitting
    raise face.word.refused(f"has a time that is not in the {part}", f'Leave "{part}" out, and write am or pm.')


def _either_half(face: Face) -> ScheduleError:
    if face[1:4] == (12, 0, 0):
        return face.word.refused("could mean noon or midnight", 'Write "noon" or "midnight".')
    short = f"{face.hour}:{face.minute:02}" if face.minute else face.hour
    repair = f'Write "{short}am", "{short}pm" or "{clock_face(_halves(face)[1])}".'
    return face.word.refused("could mean morning or afternoon", repair)
