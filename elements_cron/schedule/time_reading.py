"""Reads the clauses that say when in the day."""

from .clauses import Clauses, Frequency
from .clock_reading import read_marks, read_times, read_window
from .errors import SEPARATE_TASKS
from .syntax import Node
from .times import Times, clock_interval, times_of_day
from .units import DAY, HOUR, MINUTE
from .vocabulary import A_MINUTE, AN_HOUR
from .wording import clock_face, every_interval

_DIAL_NAMES = {MINUTE: "minute", 1: "second"}
_TYPICAL_TIME = {"morning": "9am", "afternoon": "3pm", "evening": "7pm", "night": "11pm"}


def read_step(clauses: Clauses) -> int | None:
    """Return the interval in seconds, stated or implied, or None where there are only times of day."""
    stated = [f for f in clauses.frequencies if f.period.measure == "second"]
    if len(stated) == 2:
        # "every 5 minutes of the hour" adds nothing to "every 5 minutes".
        stated = [f for f in stated if not _frames_another(f, stated)]
    if len(stated) > 1:
        raise stated[1].node.refused("has two intervals", f"Keep one. {SEPARATE_TASKS}")
    if stated:
        return stated[0].period.size
    offsets = clauses.all("offsets")
    if not offsets:
        return None
    units = [size for node in offsets if (size := _dial(node))]
    if not units and not clauses.one("window") and (clauses.names_days or clauses.frequencies):
        raise offsets[0].refused("doesn't say which hours", 'Add "every hour", or give a time such as "00:15".')
    in_seconds = all(unit == 1 for node in offsets for _, unit in read_marks(node))
    return max(units) if units else MINUTE if in_seconds else HOUR


def read_times_of_day(clauses: Clauses) -> Times:
    if window := clauses.one("window"):
        raise window.refused("doesn't say how often in that window", 'Add an interval, such as "every 15m".')
    nodes, starts = clauses.all("times"), clauses.all("start_time")
    if nodes and starts:
        raise starts[0].refused("has both a time and a starting time", "Keep one.")
    part = _part(clauses)
    return times_of_day(read_times(nodes or starts, part) or [0])


def read_interval(clauses: Clauses, step: int) -> Times:
    """Read an interval that falls on the local clock."""
    window = _window(clauses, step)
    minutes, seconds = _offsets(clauses, step)
    times = clock_interval(step, window, minutes, seconds)
    if not times.seconds:
        raise clauses.all("window")[0].refused("never runs within that window", "Widen the window.")
    return _with_times_of_day(clauses, step) if clauses.one("times") else times


def _frames_another(frequency: Frequency, stated: list[Frequency]) -> bool:
    size = frequency.period.size
    inner = [f for f in stated if f.period.size < size and size % f.period.size == 0]
    # "every 15th minute of the hour" may be just the one.
    return frequency.is_scope and size in (MINUTE, HOUR) and any(not f.node.first("ORDINAL") for f in inner)


def _part(clauses: Clauses) -> str | None:
    node = clauses.one("part")
    if not node:
        return None
    word = node.words[-1]
    if not any(clauses.one(rule) for rule in ("times", "window", "start_time")):
        raise word.refused(
            f"doesn't say what time in the {word.value}",
            f'Add a time, such as "at {_TYPICAL_TIME[word.value]}", or a window with "between".',
        )
    return str(word.value)


def _window(clauses: Clauses, step: int) -> tuple[int, int] | None:
    window, start, part = clauses.one("window"), clauses.one("start_time"), _part(clauses)
    if window and start:
        raise start.refused("has both a window and a starting time", "Keep the window: it counts from its start.")
    if window:
        return read_window(window, part)
    if not start:
        return None
    [first] = read_times([start], part)
    if first >= step or part:
        # A later start may or may not go on past midnight.
        until_midnight, all_round = first + (DAY - 1 - first) // step * step, first - step
        choices = [f'"between {clock_face(first)} and {clock_face(end)}"' for end in (until_midnight, all_round)]
        repair = choices[1] if until_midnight == first else " or ".join(dict.fromkeys(choices))
        raise start.refused("doesn't say when to stop", f"Write {repair}.")
    return first, first + DAY - step


def _with_times_of_day(clauses: Clauses, step: int) -> Times:
    """Allow "every 12 hours at 6am and 6pm", where the times only spell the interval out."""
    nodes = clauses.all("times")
    if not any(clauses.one(rule) for rule in ("window", "start_time", "offsets")) and len(nodes[0].words) > 2:
        times = times_of_day(read_times(nodes, _part(clauses)))
        if DAY % step == 0 and list(times.seconds) == list(range(times.seconds[0] % step, DAY, step)):
            return clock_interval(step, (times.seconds[0], times.seconds[-1]))
    raise nodes[0].refused(
        "has both an interval and a time of day",
        f'Write "{every_interval(step)} between 9am and 5pm", "every hour at :15" or "every day at 9am".',
    )


def _dial(node: Node) -> int | None:
    """Return the length of "the hour" in "10 past the hour"."""
    word = node.first("UNIT")
    if word and word.value not in (AN_HOUR, A_MINUTE):
        raise word.refused("counts from something other than the hour", 'Write "10 past the hour", say.')
    return word.value.size if word else None


def _offsets(clauses: Clauses, step: int) -> tuple[set[int], set[int]]:
    found: dict[int, set[int]] = {MINUTE: set(), 1: set()}
    nodes: dict[int, Node] = {}
    for node in clauses.all("offsets"):
        marks = read_marks(node)
        if node.words[0].kind in ("STARTING", "FROM") and len(marks) > 1:
            raise node.refused("has several starting points", 'Give one, or list them: "every hour at :05 and :10".')
        # A bare "quarter past" is past the hour, however short the interval.
        dial = _dial(node) or (HOUR if node.first("PAST") or node.first("BEFORE") else step)
        for number, stated_unit in marks:
            unit = stated_unit or (1 if dial <= MINUTE else MINUTE)
            if node.first("BEFORE") and step > 60 * unit:
                raise node.refused("doesn't show which hours that is before", 'Count forward: "at minute 50".')
            found[unit].add(-number % 60 if node.first("BEFORE") else number)
            nodes[unit] = node
    for unit, node in nodes.items():
        found[unit] = _within_step(found[unit], unit, step, node)
    return found[MINUTE], found[1]


def _within_step(numbers: set[int], unit: int, step: int, node: Node) -> set[int]:
    dial, name = 60 * unit, _DIAL_NAMES[unit]
    if step % dial == 0:
        return numbers
    if dial % step or step % unit or step == unit:
        raise node.refused(
            f"has an interval that can't keep to that {name}",
            'Write "every hour at minute 15" or "every minute at second 15", or count from a time of day: '
            '"between 00:10 and 23:59".',
        )
    stride = step // unit
    phase = min(numbers) % stride
    on_the_half_hour = numbers == {stride} == {30} and _dial(node) == HOUR
    if numbers not in ({phase}, set(range(phase, 60, stride))) and not on_the_half_hour:
        raise node.refused(
            f"has a {name} that doesn't fit the interval",
            f'Write "{every_interval(step)} starting at {name} {phase}", '
            f'or list each one: "{every_interval(dial)} at {name} 5 and 35".',
        )
    return {phase}
