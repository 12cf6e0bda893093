"""The app's own commits where each takes 5 ms, as with a standby: alone, and each with an enqueue or a signal."""

from benchmarks.figure import Figure, Samples, at_least
from benchmarks.measures.enqueue import waiting_jobs
from benchmarks.plan import CLIENTS, Plan
from benchmarks.roster import BASELINE, OURS
from benchmarks.stage import Stage, query, verify

_COMMITS = 800
_WARM_UP = 5 * CLIENTS
_SLOW_COMMITS = {"commit_delay": 5000, "commit_siblings": 0}
_SHARES = {"enqueue": 0.7, "signal": 0.8}


async def commits(stage: Stage) -> list[Figure]:
    rates: dict[str, Samples] = {}
    for variant in stage.rounds(["alone", "signal", "enqueue"]):
        column = BASELINE if variant == "alone" else OURS.name
        rates.setdefault(variant, {}).setdefault(column, []).append(await _rate(stage, variant))
    goals = {variant: at_least(share, BASELINE, "the commits alone") for variant, share in _SHARES.items()}
    return [
        Figure.of(f"commits.{variant}", label, "commits/s", rates[variant] | rates["alone"], goals[variant])
        for variant, label in (
            ("enqueue", f"Slow commits of {CLIENTS} clients, each with an enqueue"),
            ("signal", f"Slow commits of {CLIENTS} clients, each with a signal"),
        )
    ]


async def _rate(stage: Stage, variant: str) -> float:
    """A worker runs meanwhile, and has to finish every job: waking it is part of the cost."""
    async with stage.scene() as scene:
        url = await (waiting_jobs(scene, _COMMITS) if variant == "signal" else scene.database(OURS))
        await query(url, "create table orders (total integer)")
        for setting, value in _SLOW_COMMITS.items():
            await query(url, f"alter database {url.rpartition('/')[2]} set {setting} = {value}")
        plan = Plan(url, job="waiter" if variant == "signal" else "empty", jobs=_COMMITS, variant=variant)
        await scene.start(OURS, "worker", plan)
        stamps = await scene.stamps(await scene.play(OURS, "commit", plan))
        verify("Rows committed", await query(url, "select count(*) from orders"), _COMMITS)
        if variant != "alone":
            await scene.finished(OURS, url, _COMMITS)
    return (_COMMITS - _WARM_UP) / (stamps[-1] - stamps[_WARM_UP - 1])
