"""The spread of the rows' gradients, which robust standard errors rest on."""

from typing import Any

import numpy as np
from scipy import sparse

from fastlogreg.checks import check_length
from fastlogreg.curvature import Curvature
from fastlogreg.labels import refuse_missing
from fastlogreg.problem import Problem
from fastlogreg.sources.base import Array, Block

MOST_CLUSTER_CELLS = 10**9


def residuals(curvature: Curvature, block: Block) -> Array:
    """weight · (p - y), as (outputs, rows)."""
    errors = (curvature.probabilities(block) - block.shares()).T[-curvature.objective.shape[0] :]
    return errors if block.weights is None else errors * block.weights


def row_gradients(curvature: Curvature, block: Block) -> Array:
    """For the scaled columns."""
    centre = curvature.objective.centre
    return block.design(centre, curvature.scale, residuals(curvature, block), float)


def by_rows(curvature: Curvature, problem: Problem, are_frequencies: bool) -> np.ndarray:
    """Σ g gᵀ over the rows, times Stata's N / (N - 1)."""
    objective, weights = curvature.objective, problem.sample_weight
    copies = weights if are_frequencies else None

    def step(block: Block) -> Array:
        factor = residuals(curvature, block)
        if copies is not None:  # a row stands for that many, each with its share of the gradient
            factor = factor / np.sqrt(np.where(copies[block.rows] > 0, copies[block.rows], 1))
        return block.gram(objective.centre, curvature.scale, factor, float)

    count, size = observations(problem, are_frequencies), int(np.prod(objective.shape))
    if count < 2:
        raise ValueError(
            f"The weights add up to {count:g} rows. "
            "If they are not frequencies, pass sampling_weights=True."
        )
    products = objective.source.total(step, size, result_cells=size**2)
    return np.asarray(products * count / (count - 1))


def observations(problem: Problem, are_frequencies: bool) -> float:
    weights = problem.source.targets.weights
    if weights is None:
        return problem.source.shape[0]
    copies = problem.sample_weight if are_frequencies and problem.sample_weight is not None else 1
    return float(((weights > 0) * copies).sum())


def by_clusters(curvature: Curvature, clusters: Any) -> tuple[np.ndarray, int]:
    """Σ g gᵀ over the clusters, times Stata's G / (G - 1); and G."""
    source, size = curvature.objective.source, int(np.prod(curvature.objective.shape))
    labels = np.asarray(clusters)
    check_length(labels, "clusters", source.shape[0], "row")
    if labels.dtype.kind in "fO":
        refuse_missing(np.isin(labels.astype(str), ["nan", "None", "<NA>"]), "clusters")
    numbers = np.unique(labels, return_inverse=True)[1]
    if (cells := (numbers.max() + 1) * size) > MOST_CLUSTER_CELLS:
        raise ValueError(f"So many clusters and coefficients would need {8 * cells / 1e9:,.0f} GB.")
    sums = np.zeros((numbers.max() + 1, size))

    def step(block: Block) -> list[Any]:
        present, members = np.unique(numbers[block.rows], return_inverse=True)
        membership = sparse.csr_array((np.ones(len(members)), (members, np.arange(len(members)))))
        return [(present, membership @ row_gradients(curvature, block))]

    def add_in_order(earlier: list[Any], part: list[Any]) -> list[Any]:
        for present, gradients in earlier + part:
            sums[present] += gradients
        return []

    add_in_order(source.total(step, size, add_in_order), [])
    weights = source.targets.weights
    count = len(sums) if weights is None else len(np.unique(numbers[weights > 0]))
    if count < 2:
        raise ValueError("Cluster-robust errors need at least two clusters.")
    return sums.T @ sums * count / (count - 1), count
