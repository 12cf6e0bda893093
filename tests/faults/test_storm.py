from random import Random

from faults.kinds import KINDS
from faults.storm import plan


def test_a_seed_fixes_the_plan():
    assert plan(Random(1), 250) == plan(Random(1), 250) != plan(Random(2), 250)


def test_the_shortest_full_plan_has_every_kind():
    assert sorted(plan(Random(1), len(KINDS))) == sorted(KINDS)
