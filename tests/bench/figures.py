"""Rows, and the figures that they yield."""
import math
import statistics
from dataclasses import dataclass
from typing import Callable, Iterator, Mapping, Optional, Sequence

from subject import Coord


@dataclass
class Figure:
    title: str
    unit: str  # more is better for "/s", and less for the others
    median: float
    p99: Optional[float] = None
    target: Optional[float] = None

    @classmethod
    def of(cls, title: str, unit: str, samples: Sequence[float], target: Optional[float]) -> "Figure":
        """With under a hundred samples, the 99th percentile is the worst."""
        return cls(title, unit, statistics.median(samples),
                   sorted(samples)[math.ceil(len(samples) * 0.99) - 1], target)

    @property
    def met(self) -> bool:
        if self.target is None:
            return True
        return self.median >= self.target if self.unit == "/s" else self.median <= self.target


Measure = Callable[[Coord], Iterator[Figure]]


@dataclass
class Row:
    """Each has a fresh cluster with these settings."""
    measure: Measure
    settings: Mapping[str, object]
    by_default: bool


ROWS: dict[str, Row] = {}


def row(name: str, settings: Mapping[str, object] = {},
        by_default: bool = True) -> Callable[[Measure], Measure]:
    def register(measure: Measure) -> Measure:
        ROWS[name] = Row(measure, settings, by_default)
        return measure
    return register
