"""The names of a job's phases and moves, which the SQL shares. docs/jobs.md has the table."""

from datetime import UTC, datetime
from enum import StrEnum

STATES = ("pending", "running", "waiting", "succeeded", "failed", "cancelled")

# The `run_at` of a job that no clock will wake.
NEVER = datetime(9000, 1, 1, tzinfo=UTC)


class Phase(StrEnum):
    QUEUED = "queued"
    HELD = "held"
    RUNNING = "running"
    SLEEPING = "sleeping"
    BETWEEN_TURNS = "between_turns"
    STOPPING = "stopping"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Move(StrEnum):
    """The ways out of the phase `running`."""

    SUCCEED = "succeed"
    FAIL = "fail"
    BACK_OFF = "back_off"
    HAND_BACK = "hand_back"
    LINGER = "linger"  # A hand back while a thread still runs, whose lease is left to run out.
    LEAVE = "leave"  # A hand back to workers with a newer class.
    SLEEP = "sleep"
    END_TURN = "end_turn"
    RESTART = "restart"


# The phase and the state that each move writes. For `leave`, `end_turn` and `restart` they are only a first step.
AFTER_MOVE = dict.fromkeys(Move, (Phase.QUEUED, "pending")) | {
    Move.SUCCEED: (Phase.SUCCEEDED, "succeeded"),
    Move.FAIL: (Phase.FAILED, "failed"),
    Move.SLEEP: (Phase.SLEEPING, "waiting"),
    Move.LINGER: (Phase.STOPPING, "pending"),
}
