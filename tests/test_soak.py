"""The soak's verdict must be able to fail."""

import pytest

from benchmarks.soak.samples import Sample
from benchmarks.soak.verdict import PHASES, judge

STEADY = Sample(
    rate=1000,
    job_ms=20,
    others_ms=20,
    tick_ms=5,
    memory_mib=160,
    live_rows=90_000,
    dead_rows=80_000,
    tables_mib=60,
    indexes_mib=30,
)


def failed(phases, failures=0):
    run = {name: [phases.get(name, STEADY)] for name in PHASES}
    return [finding.text for finding in judge(run, 1000, failures) if not finding.passed]


def test_during_the_transaction_the_tables_may_bulge_but_not_the_latency():
    assert not failed({"transaction": STEADY._replace(job_ms=39, dead_rows=900_000)})
    (text,) = failed({"transaction": STEADY._replace(job_ms=41)})
    assert "holds in the transaction" in text


@pytest.mark.parametrize("figure", Sample._fields[1:])
def test_a_figure_that_ends_high_fails(figure):
    (text,) = failed({"end": STEADY._replace(**{figure: getattr(STEADY, figure) * 20})})
    assert figure in text


def test_a_load_that_was_not_reached_fails_and_so_does_a_lost_attempt():
    assert len(failed({"transaction": STEADY._replace(rate=500)}, failures=1)) == 2
