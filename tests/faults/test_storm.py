from random import Random

from elements_cron.store import migrations
from faults.kinds import KINDS
from faults.sabotage import DEFINITION, SABOTAGES, edited, rounds
from faults.storm import plan


def test_a_seed_fixes_the_plan():
    first, again, other = (plan(Random(seed), 250) for seed in (1, 1, 2))
    assert first == again != other
    assert len(first) == 250


def test_the_shortest_full_plan_has_every_kind():
    assert sorted(plan(Random(1), len(KINDS))) == sorted(KINDS)


async def test_every_sabotage_still_fits_the_sql(db):
    await db.execute(migrations.script("elements"))
    assert sorted(name for names in rounds() for name in names) == sorted(SABOTAGES)
    for sabotage in SABOTAGES.values():
        for edit in sabotage.edits:
            await db.execute(edited(await db.fetchval(DEFINITION.format(edit[0])), *edit))
