"""The weight of each level of a column, added up over parts in bounded memory."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastlogreg.data.schema.hashing import level_hashes
from fastlogreg.sources.machine import total_memory

SKETCH = 2**14  # hashes, which count a column's values to within about 1%


def most_name_bytes() -> float:
    """For the names of one column. Adding them up takes several times their size."""
    return total_memory() / 12


class LevelWeights(NamedTuple):
    values: Any  # an Arrow array
    weights: np.ndarray

    @classmethod
    def joined(cls, *pieces: LevelWeights) -> LevelWeights:
        values, weights = zip(*pieces, strict=True)
        coded = pa.concat_arrays(values).dictionary_encode()
        return cls(
            coded.dictionary, np.bincount(np.asarray(coded.indices), np.concatenate(weights))
        )

    def filter(self, is_kept: np.ndarray) -> LevelWeights:
        if is_kept.all():
            return self
        return LevelWeights(self.values.filter(is_kept), self.weights[is_kept])

    @property
    def nbytes(self) -> int:
        return int(self.values.nbytes + self.weights.nbytes)


class LevelLimits(NamedTuple):
    """Past either of the first two, a column's names are given up for their hashes."""

    hash_bits: int
    nbytes: float  # which counts only without `hash_bits`
    waiting: float = 0  # the bytes of pieces that need not be joined yet


@dataclass(frozen=True)
class LevelCounts:
    limits: LevelLimits
    pieces: tuple[LevelWeights, ...]  # of names or, once there is a sketch, of buckets' numbers
    sketch: np.ndarray | None = None  # the smallest hashes of the names

    def merged(self, later: LevelCounts) -> LevelCounts:
        """Pieces wait until they outweigh the first, so that each name is hashed a few times."""
        first, sketch = self, None
        if self.sketch is not None or later.sketch is not None:
            first, later = self._hashed(), later._hashed()
            sketch = np.union1d(first.sketch, later.sketch)[:SKETCH]  # type: ignore[arg-type]
        both = LevelCounts(self.limits, first.pieces + later.pieces, sketch)
        waiting = sum(piece.nbytes for piece in both.pieces[1:])
        is_due = waiting > max(2 * both.pieces[0].nbytes, self.limits.waiting)
        return both.joined() if is_due or len(both.pieces) > 256 else both

    def joined(self) -> LevelCounts:
        """With one piece."""
        whole, (bits, nbytes, _) = LevelWeights.joined(*self.pieces), self.limits
        counts = replace(self, pieces=(whole,))
        is_over = len(whole.values) > 2**bits if bits else whole.nbytes > nbytes
        return counts._hashed().joined() if is_over and self.sketch is None else counts

    @property
    def distinct(self) -> int:
        """Once it is joined. Of n random hashes, the kth smallest is near k / n of their range."""
        if self.sketch is None:
            return len(self.pieces[0].values)
        is_full = len(self.sketch) == SKETCH
        return SKETCH * 2**32 // int(self.sketch[-1]) if is_full else len(self.sketch)

    def _hashed(self) -> LevelCounts:
        if self.sketch is not None:
            return self
        hashes = np.concatenate([level_hashes(piece.values) for piece in self.pieces])
        weights = np.concatenate([piece.weights for piece in self.pieces])
        buckets = LevelWeights(pa.array(hashes % 2**self.limits.hash_bits), weights)
        return LevelCounts(self.limits, (buckets,), np.unique(hashes)[:SKETCH])
