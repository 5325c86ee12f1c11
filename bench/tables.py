"""Tables and files to time, each made from a seed."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from scipy import sparse
from scipy.special import expit


def mixed_table(seed, rows, levels):
    """Ten correlated numeric columns on several scales, and a skewed category for each count."""
    rng = np.random.default_rng(seed)
    shared, columns, z = rng.standard_normal(rows), {}, np.zeros(rows)
    for j in range(10):
        x = shared + rng.standard_normal(rows)
        columns[f"x{j}"] = np.round((x + j) * 10 ** (j % 3), 3)
        z += 0.2 * rng.standard_normal() * x
    for count in levels:
        chances = np.arange(1, count + 1) ** -0.7
        codes = rng.choice(count, rows, p=chances / chances.sum())
        columns[f"c{count}"] = pd.Categorical.from_codes(codes, [f"v{k:05}" for k in range(count)])
        z += 0.5 * rng.standard_normal(count)[codes]
    return pd.DataFrame(columns), (rng.random(rows) < expit(z)).astype(np.int8)


def expanded(table):
    """A sparse matrix with the numeric columns first, for the judge."""
    parts = [sparse.csr_array(table.select_dtypes("number").to_numpy())]
    for _, column in table.select_dtypes("category").items():
        codes = column.cat.codes.to_numpy()
        parts.append(sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1))))
    return sparse.hstack(parts, "csr")


def write_parquet_set(folder, seed, files, is_sorted, rows=1_000_000, columns=100):
    """Each file is one row group, of 0.8 GB as float64. The values are float32, to spare the disk.

    When sorted, all rows of class 0 come first.
    """
    rng = np.random.default_rng(seed)
    w = rng.standard_normal(columns) * 0.3
    for number in range(files):
        X = rng.standard_normal((columns, rows), np.float32)
        X += 2 * rng.standard_normal(rows, np.float32)
        y = (rng.random(rows) < expit(w @ X / 3)).astype(np.int8)
        table = pa.table([*X, y], [*(f"x{j}" for j in range(columns)), "y"])
        for label in (0, 1) if is_sorted else (0,):
            part = table.filter(y == label) if is_sorted else table
            parquet.write_table(
                part, folder / f"{label}-{number:03}.parquet", rows, use_dictionary=False
            )


def excess_on_parquet(folder, w, b):
    """How far the objective at C=1 is above its minimum, by a Newton step in plain NumPy."""
    theta, ridge = np.r_[b, w], np.r_[0, np.ones(len(w))]
    value, gradient, hessian = w @ w / 2, ridge * theta, np.diag(ridge)
    for path in folder.glob("*.parquet"):
        for batch in parquet.ParquetFile(path).iter_batches(50_000):
            *X, y = (np.asarray(column, float) for column in batch.columns)
            A = np.array([np.ones(len(y)), *X])
            p = expit(z := theta @ A)
            value += (np.logaddexp(0, z) - y * z).sum()
            gradient += A @ (p - y)
            A *= np.sqrt(p * (1 - p))
            hessian += A @ A.T
    return gradient @ np.linalg.solve(hessian, gradient) / 2 / value
