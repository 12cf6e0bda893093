"""What is wrong, in one line and then in sentences. Pure."""

from collections import Counter
from itertools import groupby

from elements_cron.admin.documents import Document
from elements_cron.admin.documents.tasks import PROBLEMS
from elements_cron.admin.documents.wording import counted, wall_time
from elements_cron.store.reports.failures import GivenUp
from elements_cron.store.reports.history import Missed
from elements_cron.store.reports.roster import Disagreement


def verdict(tasks: list[Document], jobs: GivenUp, missed: int, paused_classes: int, warnings: list[str]) -> Document:
    states = Counter(task["state"] for task in tasks)
    # Beside a count of jobs, a bare number would not say what it counts.
    problems = [
        f"{counted(states[state], 'task') if jobs.failed or jobs.missed else format(states[state], ',')} {state}"
        for state in PROBLEMS
        if states[state]
    ]
    if jobs.failed:
        problems.append(counted(jobs.failed, "failed job"))
    if jobs.missed:
        problems.append(f"{counted(jobs.missed, 'job')} missed wake-ups")
    if problems:
        text = ", ".join(problems)
        return {"level": "problem", "text": text[0].upper() + text[1:]}
    on_time = states["ok"] + states["running"] + states["waiting"]
    rest = [f"{states[state]:,} {state}" for state in ("paused", "ended", "inactive") if states[state]]
    rest += [f"{paused_classes:,} job class{'es' * (paused_classes > 1)} paused"] if paused_classes else []
    rest += [counted(len(warnings), "warning")] if warnings else []
    if missed:
        first = f"{counted(missed, 'tick')} missed in the last day"
    elif on_time:
        first = f"{'All ' if on_time > 1 and not rest else ''}{counted(on_time, 'task')} on time"
    else:
        first = "No active tasks" if tasks else "No tasks yet"
    return {"level": "warning" if warnings or missed else "ok", "text": ", ".join([first, *rest])}


def missed_ticks(gap: Missed) -> str:
    first, last = wall_time(gap.first.isoformat()), wall_time(gap.last.isoformat())
    when = f"at {first}" if gap.ticks == 1 else f"from {first} to {last}"
    return f"“{gap.name}” missed {counted(gap.ticks, 'tick')}, {when}."


def warnings(*, stopped: bool, unticked: bool, disagreements: list[Disagreement]) -> list[str]:
    found = []
    if stopped:
        found.append("This replica's ticker has stopped. Its log says why. Restart the replica.")
    if unticked:
        found.append("No replica is ticking, so no task will run. Start one with the setting ticker on.")
    for task, schedules in groupby(disagreements, lambda row: row.task):
        sides = "; ".join(f"“{row.description}” on {', '.join(row.replicas)}" for row in schedules)
        found.append(f"Releases disagree on “{task}”: {sides}. Each schedule fires until its last replica stops.")
    return found
