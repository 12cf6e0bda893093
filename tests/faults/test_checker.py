"""The checker passes a sound story, and names what is wrong with each spoilt one."""

import pytest

from faults.checks import violations
from faults.evidence import Commit, Ending, Entry, Evidence, Lapse, MissedWakeUps, Run, StoredJob
from faults.ledger import Event
from faults.roster import CHILDREN, ENQUEUER, ORDER, RATE, TASKS, TIMERS

REPLICA, OTHER, WORKER, NEWER = 11, 12, 21, 13
BEGAN, HORIZON = 100, 110


class Story(Evidence):
    """Ten quiet seconds, in which one replica runs every tick and one worker fires every timer."""

    def __init__(self):
        super().__init__(BEGAN, HORIZON, [], [], [], [], [], [], [], [])
        self.events += [Event("boot", 0, REPLICA), Event("boot", 0, OTHER), Event("boot", 0, NEWER, number=1)]
        for name, spec in TASKS.items():
            for tick in range(BEGAN, HORIZON + 1, spec.period(0)):
                self.tick(name, tick)
        for job, (name, period) in enumerate(TIMERS.items(), 1):
            for number in range(1, 13):
                self.call(name, BEGAN + number * period, WORKER, job=job, number=number, due=BEGAN + number * period)

    def call(self, name, at, pid, *notes, took=0.1, **details):
        start = Event("start", at, pid, name, f"run {len(self.events)}", **details)
        self.events += [start, *(start._replace(kind=kind, value=value) for kind, value in notes)]
        if took:
            self.events.append(start._replace(kind="finish", at=at + took))

    def row(self, name, tick, status, pid=REPLICA, **details):
        self.runs.append(Run(len(self.runs) + 1000, name, tick, tick, status, pid, **details))

    def tick(self, name, tick, pid=REPLICA, late=0.0, took=0.1):
        self.call(name, tick + late, pid, due=tick, took=took)
        self.row(name, tick, "succeeded", pid)
        if TASKS[name].atomic:
            self.commits.append(Commit(name, tick, pid))
        if name == ENQUEUER:
            self.job("FollowUp", str(tick))

    def missed(self, name, first, last, count, pid=REPLICA):
        self.row(name, first, "missed", pid, missed_count=count, missed_until=last)

    def job(self, name, ref, state="succeeded", ran=True):
        job_id = len(self.jobs) + 100
        self.jobs.append(StoredJob(job_id, name, ref, state, 1, WORKER, BEGAN, BEGAN if state != "pending" else None))
        if ran:
            self.call(name, BEGAN, WORKER, job=job_id, attempt=1, value=ref)
        return job_id

    def note(self, kind, at=BEGAN, pid=REPLICA, **details):
        self.events.append(Event(kind, at, pid, **details))

    def decision(self, way):
        self.note("deciding", name=way, value="x")
        self.note("decided", name=way, value="x")

    def sleeper(self, at, *notes, attempt=1):
        self.call("Sleeper", at, WORKER, *notes, took=None, job=7, attempt=attempt)
        self.events.append(self.events[-1]._replace(kind="unwound", at=at + 0.1))

    def runs_on(self, seconds):
        """A frozen attempt, which thaws at 106 and makes another call that much later, beside its successor."""
        self.call("Assistant", 101, OTHER, job=11, attempt=1, value="a", took=5)
        self.lapses.append(Lapse(11, OTHER, 100.9, 103))
        self.call("Assistant", 104, WORKER, job=11, attempt=2, value="b", took=5)
        self.call("Assistant", 106 + seconds, OTHER, job=11, attempt=1, value="c")

    def letter_wait(self, position, at, letter, took=0.1):
        self.note("listening", at, job=8, number=position)
        self.note("heard", at + took, job=8, number=position, value=letter)

    def family(self, state="succeeded", gathered_at=BEGAN + 1, results="p/0,p/1,p/2"):
        for place in range(CHILDREN):
            self.job("Child", f"p/{place}")
        parent = self.job("Parent", "p", state)
        if state == "succeeded":
            self.note("gathered", gathered_at, job=parent, value=results)

    def order(self, ref, state, *entries):
        self.job(ORDER, ref, state)
        self.entries += [Entry(ref, what) for what in ("charged", "reserved", *entries)]

    def quotes(self, *results):
        for call, result in results:
            self.note("quoted", job=12, group=call, value=result)

    def calendar(self, name, ran, missed=None):
        job = self.job(name, "", "waiting", ran=False)
        for number, tick in enumerate(ran, 1):
            self.call(name, tick + number, WORKER, job=job, number=number, due=tick)
        self.missed_wake_ups += [MissedWakeUps(job, *missed)] if missed else []

    def erase(self, name, *instants):
        self.events = [event for event in self.events if event.name != name or event.due not in instants]
        self.runs = [run for run in self.runs if run.name != name or run.tick not in instants]
        self.commits = [commit for commit in self.commits if commit.name != name or commit.tick not in instants]

    def rules(self):
        return {violation.rule for violation in violations(self)}


# Each is what happens to the story, in order, and the rules that this breaks.
SPOILT = {
    "a second charge": (lambda s: s.order("1", "succeeded", "shipped", "charged"), {"atomic step doubled"}),
    "a success with nothing shipped": (lambda s: s.order("1", "succeeded"), {"atomic step lost"}),
    "a refusal with no refund": (lambda s: s.order("1 refused", "failed", "reported"), {"wrong refund"}),
    "a refund with no refusal": (lambda s: s.order("1", "succeeded", "shipped", "refunded"), {"wrong refund"}),
    "a failure that nobody heard of": (lambda s: s.order("1 refused", "failed", "refunded"), {"wrong on_failure"}),
    "a good order that failed": (lambda s: s.order("1", "failed", "shipped", "reported"), {"job lost"}),
    "a call with two results": (lambda s: s.quotes(("a", "1"), ("a", "2")), {"branches crossed"}),
    "a result for two calls": (lambda s: s.quotes(("a", "1"), ("b", "1")), {"branches crossed"}),
    "a second claim": (lambda s: s.tick("apart", 105, OTHER, 0.5), {"tick started twice", "tick claimed twice"}),
    "a second start on one claim": (
        lambda s: s.call("apart", 105.5, REPLICA, due=105),
        {"tick started twice", "start without history"},
    ),
    "an unrecorded atomic rerun": (
        lambda s: s.call("atomic in line", 105.5, OTHER, due=105),
        {"start without history"},
    ),
    "a wake-up with no trace": (lambda s: s.calendar("Meter", [102, 104, 108, 110]), {"wake-up vanished"}),
    "a wake-up in two turns": (
        lambda s: s.calendar("Meter", [102, 104, 106, 106, 108, 110]),
        {"wake-up counted twice"},
    ),
    "wake-ups not caught up": (lambda s: s.calendar("Meter", [102, 110], (104, 108, 3)), {"wake-up not caught up"}),
    "miscounted wake-ups": (lambda s: s.calendar("Sampler", [102, 110], (104, 108, 2)), {"wrong missed count"}),
    "a tick with no trace": (lambda s: s.erase("apart", 105), {"tick vanished"}),
    "the last tick with no trace": (lambda s: s.erase("apart", HORIZON), {"tick vanished"}),
    "a hole in a changing schedule": (lambda s: s.erase("rescheduled", 104), {"tick vanished"}),
    "a tick that no schedule has": (lambda s: s.tick("never late", 105), {"tick off schedule"}),
    "a miscount": (lambda s: (s.erase("apart", 104, 105), s.missed("apart", 104, 105, 3)), {"wrong missed count"}),
    "run, then missed": (lambda s: s.missed("apart", 105, 105, 1), {"wrong missed count"}),
    "missed twice": (
        lambda s: (s.erase("apart", 105), s.missed("apart", 105, 105, 1), s.missed("apart", 105, 105, 1)),
        {"wrong missed count"},
    ),
    "missed, then run": (
        lambda s: (s.erase("apart", 105), s.missed("apart", 105, 105, 1), s.tick("apart", 105)),
        {"tick counted twice"},
    ),
    "missed despite catch_up": (
        lambda s: (s.erase("every tick", 105), s.missed("every tick", 105, 105, 1)),
        {"tick not caught up"},
    ),
    "a run that never ends": (lambda s: (s.erase("apart", 105), s.row("apart", 105, "running")), {"left running"}),
    "success with no run": (lambda s: (s.erase("apart", 105), s.row("apart", 105, "succeeded")), {"false success"}),
    "an outage taken for a failure": (
        lambda s: (s.erase("atomic in line", 105), s.row("atomic in line", 105, "failed", error="connection lost")),
        {"false failure"},
    ),
    "a freeze taken for a slow statement": (
        lambda s: (
            s.erase("atomic in line", 105),
            s.call("atomic in line", 105, REPLICA, due=105, took=None),
            s.row("atomic in line", 105, "failed", error="canceling statement due to statement timeout"),
            s.note("healed", 105.5, name="replica-1"),
        ),
        {"false failure"},
    ),
    "no rerun": (
        lambda s: (s.erase("atomic in line", 105), s.row("atomic in line", 105, "interrupted")),
        {"atomic tick not rerun"},
    ),
    "lost at the first death": (
        lambda s: (s.erase("atomic in line", 105), s.row("atomic in line", 105, "lost")),
        {"atomic tick not rerun"},
    ),
    "two commits": (lambda s: s.commits.append(Commit("atomic in line", 105, OTHER)), {"wrong commits"}),
    "success with no commit": (lambda s: s.commits.remove(Commit("atomic in line", 105, REPLICA)), {"wrong commits"}),
    "a commit with no success": (lambda s: s.commits.append(Commit("atomic in line", 111, OTHER)), {"wrong commits"}),
    "an overlap": (lambda s: (s.erase("apart", 105), s.tick("apart", 105, took=1.5)), {"task overlapped itself"}),
    "an early tick": (lambda s: (s.erase("apart", 105), s.tick("apart", 105, late=-0.001)), {"early"}),
    "an accepted job with no row": (lambda s: s.note("accepted", name="Once", job=9, value="a"), {"job lost"}),
    "an id given out twice": (
        lambda s: s.note("accepted", name="Once", job=s.job("Once", "b"), value="a"),
        {"job lost"},
    ),
    "a job left pending": (lambda s: s.job("Once", "a", "pending", ran=False), {"job lost"}),
    "a job left running": (lambda s: s.job("Once", "a", "running", ran=False), {"left running"}),
    "a job that only claims success": (lambda s: s.job("Once", "a", ran=False), {"false success"}),
    "two jobs for one key": (lambda s: (s.job("Once", "a"), s.job("Once", "a")), {"job doubled"}),
    "one attempt on two workers": (
        lambda s: s.call("Once", BEGAN + 1, OTHER, job=s.job("Once", "a"), attempt=1, value="a"),
        {"attempt doubled"},
    ),
    "an attempt ended by another worker": (
        lambda s: s.endings.append(Ending(s.job("Once", "a"), 1, WORKER, BEGAN + 0.05)),
        {"stale write"},
    ),
    "an update that never ran": (
        lambda s: s.note("accepted", name="Replaced", job=s.job("Replaced", "11 1"), value="11 2"),
        {"update lost"},
    ),
    "a commit without its job": (lambda s: s.jobs.pop(), {"hand-off torn"}),
    "a job without its commit": (lambda s: s.job("FollowUp", "111"), {"hand-off torn"}),
    "a short wait": (lambda s: (s.sleeper(101, ("result", "0 a")), s.sleeper(101.9, ("woke", "0"))), {"early"}),
    "a changed result": (
        lambda s: (s.sleeper(101, ("result", "0 a")), s.sleeper(103, ("result", "0 b"))),
        {"step result changed"},
    ),
    "a saved step repeated": (
        lambda s: (s.sleeper(101, ("step", "0"), ("result", "0 a")), s.sleeper(103, ("step", "0"))),
        {"saved step ran again"},
    ),
    "one instant fired twice": (
        lambda s: s.call("Pulse", 119, WORKER, job=1, number=13, due=118),
        {"timer doubled"},
    ),
    "one number for two instants": (
        lambda s: s.call("Pulse", 120, WORKER, job=1, number=12, attempt=2, due=119.5),
        {"timer doubled"},
    ),
    "a timer out of phase": (lambda s: s.call("Pulse", 120, WORKER, job=1, number=13, due=120), {"timer drifted"}),
    "a wake-up that never ran": (lambda s: s.erase("Pulse", 103), {"timer lost"}),
    "a timer that stops": (lambda s: s.erase("own worker-1", 111, 112), {"timer lost"}),
    "a retry beside the cancelled attempt": (
        lambda s: (
            s.note("cancelled", job=(job := s.job("Once", "a"))),
            s.call("Once", BEGAN + 0.05, OTHER, job=job, attempt=1, value="a"),
        ),
        {"job overlapped itself"},
    ),
    "a thawed attempt that is never stopped": (lambda s: s.runs_on(2), {"job overlapped itself"}),
    "one signal for two waits": (
        lambda s: (s.letter_wait(0, 101, "0"), s.letter_wait(1, 102, "0")),
        {"signal taken twice"},
    ),
    "a signal passed over": (lambda s: s.letter_wait(0, 101, "1"), {"signal out of order"}),
    "a signal that was rolled back": (lambda s: s.letter_wait(0, 101, "rolled back"), {"signal out of order"}),
    "a deadline that beats an earlier signal": (
        lambda s: (s.note("sent", 101.5, job=8, value="0"), s.letter_wait(0, 101, "", took=1)),
        {"signal lost"},
    ),
    "a replay in which the signal wins": (
        lambda s: (s.letter_wait(0, 101, "", took=1), s.letter_wait(0, 103, "0")),
        {"wait had two outcomes"},
    ),
    "time that runs out early": (lambda s: s.letter_wait(0, 101, ""), {"early"}),
    "sleeping through a signal": (
        lambda s: s.note("last post", job=s.job("Mailbox", "m", "waiting")),
        {"signal woke nobody", "job lost"},
    ),
    "a child stored twice": (lambda s: (s.family(), s.job("Child", "p/0")), {"child doubled"}),
    "a parent left asleep": (lambda s: s.family("waiting"), {"parent not woken", "job lost"}),
    "a parent ahead of its children": (lambda s: s.family(gathered_at=BEGAN), {"parent woken early"}),
    "results in another order": (lambda s: s.family(results="p/1,p/0,p/2"), {"wrong results"}),
    "two at once for one tenant": (
        lambda s: [s.call("Exclusive", 101, WORKER, job=job, group="0") for job in (8, 9)],
        {"concurrency exceeded"},
    ),
    "one start too many": (
        lambda s: [s.call("Paced", 101 + n * 0.99 / RATE, WORKER, job=10 + n) for n in range(RATE + 1)],
        {"rate exceeded"},
    ),
    "a place with no attempt": (lambda s: s.idle_places.append(8), {"place leaked"}),
    "a message never shown": (lambda s: s.note("told", value="message-1-0"), {"message lost"}),
    "a message shown twice": (lambda s: s.note("shown", value="message-1-0 message-1-0"), {"message doubled"}),
    "messages swapped": (lambda s: s.note("shown", value="message-1-1 message-1-0"), {"message out of order"}),
    "a tool that nobody approved": (lambda s: s.note("tool ran", value="x"), {"ran without approval"}),
    "a tool that was denied first": (
        lambda s: (s.decision("deny"), s.note("deciding", name="approve", value="x"), s.note("tool ran", value="x")),
        {"ran without approval"},
    ),
    "two decisions": (lambda s: (s.decision("deny"), s.decision("approve")), {"decided twice"}),
    "an approved tool that never runs": (lambda s: s.decision("approve"), {"approval lost"}),
    "half an answer before the whole": (lambda s: s.note("streamed", value="a a b b b b "), {"answer not whole"}),
    "an answer with no text": (lambda s: s.note("streamed", value=""), {"answer not whole"}),
    "an answer that readers pass over": (
        lambda s: (s.note("replied", value="a"), *(s.note(kind, value="b b b b") for kind in ("replied", "streamed"))),
        {"answer not streamed"},
    ),
    "a child that works on": (
        lambda s: (s.note("killed", 101, OTHER), s.call("Isolated", 101, OTHER, job=8, child=99, took=0.9)),
        {"child outlived its worker"},
    ),
    "others doing all the work": (lambda s: s.note("healed", 105, OTHER, name="replica-2"), {"no recovery"}),
    "work only before the fault": (lambda s: s.note("healed", 111, name="replica-1"), {"no recovery"}),
    "a worker behind a user's lock": (lambda s: s.note("waited for a user", value="?"), {"worker waited for a user"}),
    "a job behind a user's lock": (lambda s: s.note("held up", value="[7]"), {"unrelated job held up"}),
    "a process that exits": (lambda s: s.note("broke", value="It exited by itself."), {"process broke"}),
}


@pytest.mark.parametrize(("spoil", "rules"), SPOILT.values(), ids=SPOILT)
def test_a_spoilt_story_breaks_exactly_these_rules(spoil, rules):
    story = Story()
    spoil(story)
    assert story.rules() == rules


def test_what_faults_may_rightly_cause_is_no_violation():
    story = Story()
    story.erase("apart", 103, 104, 105)
    story.call("apart", 103, OTHER, due=103, took=None)
    story.row("apart", 103, "lost", OTHER)
    story.missed("apart", 104, 105, 2)

    story.erase("atomic in line", 105)
    story.call("atomic in line", 105, OTHER, due=105)
    story.row("atomic in line", 105, "interrupted", OTHER)
    story.tick("atomic in line", 105, late=0.5)

    story.tick("rescheduled", 105, NEWER)
    story.sleeper(101, ("step", "0"))
    story.sleeper(103, ("step", "0"), ("result", "0 a"), attempt=2)
    story.sleeper(104, ("result", "0 a"), ("woke", "0"), attempt=2)
    story.endings.append(Ending(story.job("Once", "a"), 1, WORKER, BEGAN + 0.2))
    story.note("healed", 105, name="replica-1")

    story.call("Exclusive", 101, OTHER, job=9, group="0", attempt=1, took=5)
    story.lapses.append(Lapse(9, OTHER, 100.9, 103))
    story.call("Exclusive", 103.1, WORKER, job=9, group="0", attempt=2)
    story.call("Exclusive", 103.1, WORKER, job=10, group="1")
    story.note("cancelled", job=(retried := story.job("Once", "b")))
    story.call("Once", BEGAN + 1, OTHER, job=retried, attempt=1, value="b")
    story.note("sent", 101.7, job=8, value="0")
    story.letter_wait(0, 101, "", took=1)
    story.letter_wait(1, 102, "0")
    story.runs_on(0.1)
    story.family()
    story.order("1", "succeeded", "shipped")
    story.order("2 refused", "failed", "refunded", "reported")
    story.quotes(("a", "1"), ("b", "2"), ("a", "1"))
    story.note("told", value="message-1-4")
    story.decision("approve")
    story.note("tool ran", value="x")
    story.note("streamed", value="a a a a ")
    story.note("replied", value="b b b b ")
    story.note("shown", value="message-1-3 message-2-0 message-1-4")
    assert story.rules() == set()
