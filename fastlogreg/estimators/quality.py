"""How well a model fits its own rows, and rows of files that it has not seen."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastlogreg.data.forms import Data
from fastlogreg.data.labels import likeliest
from fastlogreg.data.pipeline.predicting import Rows
from fastlogreg.data.problem import Problem
from fastlogreg.estimators.importance import moments_of, numeric_means
from fastlogreg.estimators.linear_model import log_probabilities, scores_and_shares
from fastlogreg.estimators.ranking import Ranking
from fastlogreg.output.messages import Note
from fastlogreg.sources.base import Block
from fastlogreg.sources.memory_block import is_drawn
from fastlogreg.sources.threads import serial_blas

HOLDOUT_SEED, SAMPLE_SEED, SAMPLED_CELLS = 1, 2, 200_000


class Quality(NamedTuple):
    """Totals over some rows."""

    rows: int
    weight: float
    loss: float
    hits: float
    class_weights: np.ndarray
    sample: list[tuple[np.ndarray, np.ndarray]]  # probabilities and weights, for a plot
    moments: Any  # of the numeric terms, if they were asked for
    ranking: Ranking | None  # with two classes

    @classmethod
    def of(cls, scores: np.ndarray, weights: np.ndarray, is_sampled: Any) -> Quality:
        """`weights` has each row's weight in each class."""
        log_p, totals = log_probabilities(scores), np.ones(len(weights)) @ weights
        hits = np.take_along_axis(weights, likeliest(scores)[:, None], axis=1).sum()
        sample = [(np.exp(log_p[is_sampled]), weights[is_sampled])]
        ranking = Ranking.of(scores[:, 0], weights) if scores.shape[1] == 1 else None
        loss = -np.vdot(weights, log_p)
        return cls(len(scores), totals.sum(), loss, hits, totals, sample, 0, ranking)

    def merged(self, other: Quality) -> Quality:
        pairs: Any = zip(self[:-1], other[:-1], strict=True)
        ranking = self.ranking and other.ranking and self.ranking.merged(other.ranking)
        fields: list[Any] = [*(a + b for a, b in pairs), ranking]
        return Quality(*fields)


def split(data: Data, share: float) -> tuple[Data, Data]:
    """Files' rows to fit, and about this share of them to hold out. The fit never sees those."""

    def is_held_out(first: int, count: int) -> np.ndarray:
        return is_drawn(first, np.full(count, share), HOLDOUT_SEED)

    fitted = replace(data.X, selects=lambda first, count: ~is_held_out(first, count))
    return data._replace(X=fitted), data._replace(X=replace(data.X, selects=is_held_out))


def on_training(model: Any, problem: Problem, keeps_sample: bool, keeps_moments: bool) -> Quality:
    parameters, classes = model._parameters(), len(model.classes_)
    chance = keeps_sample * SAMPLED_CELLS / classes / problem.source.shape[0]
    means = numeric_means(model) if keeps_moments and not model._schema.is_libsvm else np.empty(0)

    def step(block: Block) -> Quality:
        scores, weights = scores_and_shares(block, parameters)
        is_sampled = block.draw(np.full(len(scores), chance), SAMPLE_SEED) if chance else slice(0)
        moments = moments_of(block, means, bool(model.formula)) if len(means) else means
        return Quality.of(scores[:, 0], weights, is_sampled)._replace(moments=moments)

    with serial_blas():
        quality: Quality = problem.source.total(step, 4 * classes + len(means), Quality.merged)
    return quality


def on_new_rows(model: Any, data: Data, about_rows: float | None = None) -> tuple[Any, list[Note]]:
    """Their quality, or None if they have no weight. A class that the fit lacked has infinite loss.

    A sample is kept if the number of rows is given.
    """
    classes = np.arange(len(model.classes_))
    chance = SAMPLED_CELLS / len(classes) / about_rows if about_rows else 0

    def step(scores: np.ndarray, rows: Rows) -> Quality:
        y, copies = rows.truth, np.ones(len(scores)) if rows.weights is None else rows.weights
        shares = y[:, None] == classes if data.trials is None else np.column_stack([1 - y, y])
        is_sampled = is_drawn(0, np.full(len(y), chance), SAMPLE_SEED) if chance else slice(0)
        quality = Quality.of(scores, shares * copies[:, None], is_sampled)
        return (
            quality._replace(weight=copies.sum(), loss=np.inf) if copies[y < 0].any() else quality
        )

    quality, notes = model._fold(data, model._reading(), step, Quality.merged)
    return quality if quality and quality.weight else None, notes
