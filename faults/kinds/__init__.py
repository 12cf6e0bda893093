"""The faults. Each undoes itself, and returns whether it was seen to land."""

from collections.abc import Awaitable, Callable
from functools import partial
from random import Random
from typing import NamedTuple

from faults.deployment import Deployment
from faults.kinds import network, postgres, processes, steering, transactions
from faults.kinds.network import lose_reply
from faults.kinds.processes import freeze, kill
from faults.roster import AGENT, ORDER
from faults.victims import ATOMIC, JOBS, ORDINARY, STEPS, TOGETHER


class Kind(NamedTuple):
    weight: int
    inject: Callable[[Deployment, Random], Awaitable[bool]]


KINDS = {
    "kill -9 in a task": Kind(4, partial(kill, ORDINARY)),
    "kill -9 in an atomic task": Kind(4, partial(kill, ATOMIC)),
    "kill -9 in a job": Kind(2, partial(kill, JOBS)),
    "kill -9 in a step": Kind(2, partial(kill, STEPS)),
    "SIGSTOP in a task": Kind(5, partial(freeze, ORDINARY)),
    "SIGSTOP in an atomic task": Kind(6, partial(freeze, ATOMIC)),
    "SIGSTOP in a job": Kind(3, partial(freeze, JOBS)),
    "SIGSTOP in a step": Kind(3, partial(freeze, STEPS)),
    "rolling deploy": Kind(1, processes.deploy),
    "Postgres crashed": Kind(4, postgres.crash),
    "backends terminated": Kind(9, postgres.terminate_backends),
    "reply lost: claim": Kind(8, partial(lose_reply, b"cron_claim(", ORDINARY)),
    "reply lost: start or outcome": Kind(8, partial(lose_reply, b"cron_record(", ORDINARY)),
    "reply lost: atomic commit": Kind(8, partial(lose_reply, b"COMMIT", ATOMIC)),
    "reply lost: enqueue": Kind(4, partial(lose_reply, b"jobs_enqueue(", ORDINARY)),
    "reply lost: job claim or outcome": Kind(8, partial(lose_reply, b"jobs_exchange(", JOBS)),
    "black hole": Kind(7, network.black_hole),
    "clock wrong from boot": Kind(1, partial(processes.set_clock, at_boot=True)),
    "clock jump": Kind(6, partial(processes.set_clock, at_boot=False)),
    "pool exhausted": Kind(4, processes.exhaust_pool),
    "kill -9 among signals, children and limits": Kind(2, partial(kill, TOGETHER)),
    "kill -9 in an agent's turn": Kind(1, partial(kill, [AGENT])),
    "kill -9 of a child process": Kind(2, processes.kill_child),
    "kill -9 of a child's worker": Kind(1, partial(kill, ["Isolated"])),
    "SIGSTOP among signals, children and limits": Kind(4, partial(freeze, TOGETHER)),
    "SIGSTOP in a plain job": Kind(1, partial(freeze, ["Stubborn"])),
    "SIGSTOP in an agent's turn": Kind(2, partial(freeze, [AGENT])),
    "reply lost: step or wait": Kind(5, partial(lose_reply, b"jobs_save(", STEPS)),
    "reply lost: signal": Kind(3, partial(lose_reply, b"jobs_signal(", ORDINARY + JOBS)),
    "reply lost: wait for a signal": Kind(3, partial(lose_reply, b"jobs_await_signal(", ["Mailbox"])),
    "reply lost: gather": Kind(3, partial(lose_reply, b"jobs_gather(", ["Parent"])),
    "kill -9 in an atomic step": Kind(3, partial(kill, [ORDER])),
    "SIGSTOP in an atomic step": Kind(4, partial(freeze, [ORDER])),
    "reply lost: an atomic step's commit": Kind(5, partial(lose_reply, b"COMMIT", [ORDER])),
    "cancel and retry, in a thread": Kind(5, partial(steering.cancel_and_retry, ["Stubborn"])),
    "cancel and retry, elsewhere": Kind(9, partial(steering.cancel_and_retry, steering.OTHERS)),
    "a user's open transaction": Kind(10, transactions.stay_open),
    "failover after a crash": Kind(2, postgres.fail_over),
    "failover, the old primary read-only": Kind(1, postgres.switch_over),
    "a host's settings": Kind(2, postgres.change_settings),
}
