"""The area under the ROC curve (AUC) and average precision, from rows that come in parts.

Both depend only on the order of the scores. Up to `MOST_ROWS` rows are kept and sorted, which is
exact. More are added up in fixed bins, so memory is bounded. Only the order within a bin is then
lost, and the most that this can change each measure is computed beside it.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

MOST_ROWS = 2**20
BINS = 2**19  # on each side of zero


class Groups(NamedTuple):
    """For each group of rows: the range of their scores, and their weight in each class."""

    lowest: np.ndarray
    highest: np.ndarray
    others: np.ndarray
    events: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable[Groups]) -> Groups:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def binned(self) -> Groups:
        """A group for each bin that is occupied, in order."""
        bins = bin_of(self.lowest)
        bins -= bins.min()
        others, events = (np.bincount(bins, weights) for weights in (self.others, self.events))
        lowest, highest = np.full(len(events), np.inf), np.full(len(events), -np.inf)
        np.minimum.at(lowest, bins, self.lowest)
        np.maximum.at(highest, bins, self.highest)
        used = np.flatnonzero(lowest <= highest)
        return Groups(lowest[used], highest[used], others[used], events[used])

    def sorted(self) -> Groups:
        """Of single rows: a group for each distinct score, in order."""
        scores = self.lowest[order := self.lowest.argsort()]
        starts = np.flatnonzero(np.append(True, scores[1:] != scores[:-1]))
        others, events = (np.add.reduceat(w[order], starts) for w in (self.others, self.events))
        return Groups(scores[starts], scores[starts], others, events)


def bin_of(scores: np.ndarray) -> np.ndarray:
    """Never lower for a higher score. Bins are 2⁻¹⁴ wide up to ±4, and widen out to ±1,020.

    Positive floats are in the order of their bits, so the bin is the first bits of |score| + 4.
    """
    bins = (np.abs(scores) + 4).view(np.int64)
    bins -= np.float64(4).view(np.int64)
    bins >>= 36
    np.minimum(bins, BINS, out=bins)
    return np.negative(bins, out=bins, where=scores < 0)


class Measures(NamedTuple):
    auc: float
    auc_error: float  # the most by which it can differ from the exact value, but for rounding
    average_precision: float
    average_precision_error: float


class Ranking(NamedTuple):
    parts: list[Groups]
    rows: int
    groups: int  # in all parts

    @classmethod
    def of(cls, scores: np.ndarray, weights: np.ndarray) -> Ranking:
        """`weights` has each row's weight in each of the two classes."""
        return cls([Groups(scores, scores, *weights.T)], len(scores), len(scores))

    def merged(self, other: Ranking) -> Ranking:
        parts, groups = self.parts + other.parts, self.groups + other.groups
        if groups > MOST_ROWS + BINS:
            parts = [Groups.joined(parts).binned()]
            groups = len(parts[0].events)
        return Ranking(parts, self.rows + other.rows, groups)

    def measures(self) -> Measures | None:
        """As scikit-learn defines them, with a group as a tie. None if a class has no weight."""
        groups = Groups.joined(self.parts)
        groups = groups.binned() if self.rows > MOST_ROWS else groups.sorted()
        others, events = groups.others[::-1], groups.events[::-1]  # from the highest score down
        false, true = others.cumsum(), events.cumsum()  # positives, if the cut is below the group
        if not (false[-1] and true[-1]):
            return None
        at = np.flatnonzero(events)
        shares, all_others = events[at] / true[-1], false[-1]
        others, events, false, true = others[at], events[at], false[at], true[at]
        auc = shares @ (all_others - false + others / 2) / all_others
        precision = shares @ (true / (true + false))

        # A pair within a group was counted as half right, and is really all right or all wrong.
        # An event's precision is highest if the group's events all come first, and lowest if it
        # comes after all of the group's other rows and before the rest of its events.
        shares *= (groups.lowest < groups.highest)[::-1][at]
        before = true - events
        best = true / (true + (false - others))
        worst = np.divide(before, before + false, out=np.ones(len(at)), where=false > 0)
        errors = shares @ others / all_others / 2, shares @ (best - worst)
        return Measures(*map(float, (auc, errors[0], precision, errors[1])))
