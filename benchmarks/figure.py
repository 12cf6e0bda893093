"""One row of the results: each column's samples, and how ours stands against the target."""

from dataclasses import dataclass
from statistics import median, quantiles
from typing import Literal, NamedTuple, Self

from benchmarks.roster import OURS

Samples = dict[str, list[float]]


class Target(NamedTuple):
    """`bound` is None when what it depends on was not measured."""

    text: str
    side: Literal["at most", "at least"]
    bound: float | None


class Summary(NamedTuple):
    median: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: list[float]) -> Self:
        """The spread is the range of a few samples, and the quartiles of many."""
        low, *_, high = quantiles(samples) if len(samples) >= 10 else (min(samples), max(samples))
        return cls(median(samples), low, high)

    def __str__(self) -> str:
        middle, low, high = map(number, self)
        return middle if low == high else f"{middle} ({low} to {high})"


@dataclass(frozen=True)
class Figure:
    key: str
    label: str
    unit: str
    columns: dict[str, Summary]
    target: str
    verdict: str

    @classmethod
    def of(cls, key: str, label: str, unit: str, samples: Samples, target: Target | None = None) -> Self:
        columns = {name: Summary.of(values) for name, values in samples.items()}
        verdict = ""
        if target and target.bound is not None:
            ours = columns[OURS.name].median
            met = ours <= target.bound if target.side == "at most" else ours >= target.bound
            verdict = f"{'met' if met else 'missed'} ({target.side} {number(target.bound)})"
        return cls(key, label, unit, columns, target.text if target else "", verdict)


def times(factor: float, samples: Samples, name: str) -> float | None:
    return factor * median(samples[name]) if name in samples else None


def peers(samples: Samples) -> list[float]:
    return [median(values) for name, values in samples.items() if name != OURS.name]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 3) + 0:.3g}"
