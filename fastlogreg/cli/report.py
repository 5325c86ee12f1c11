"""What `fastlogreg fit` prints."""

from typing import Any

import numpy as np

from fastlogreg.table import Table
from fastlogreg.text import aligned, plain


def report(model: Any, table: Table) -> str:
    classes, codes, counts = np.unique(table.y, return_inverse=True, return_counts=True)
    (m, n), target = table.X.shape, plain(table.target)
    if len(classes) == 2:
        outcome = f"Event: {target} = {plain(classes[1])}, in {counts[1] / m:.1%} of rows"
        headings = ["coefficient"]
    else:
        outcome = f"Target: {target}, with {len(classes)} classes"
        headings = [plain(label) for label in classes]
    penalty = "Firth's" if model.firth else "none" if np.isinf(model.C) else f"L2, C = {model.C:g}"

    terms = ["(intercept)", *map(plain, table.columns)]
    estimates = np.column_stack([model.intercept_, model.coef_]).T
    cells = [[term, *(f"{v:.6g}" for v in row)] for term, row in zip(terms, estimates, strict=True)]
    rows = aligned([["term", *headings], *cells])

    log_p = model.predict_log_proba(table.X)
    loss, null_loss = -log_p[np.arange(m), codes].mean(), -counts / m @ np.log(counts / m)
    accuracy = np.mean(log_p.argmax(axis=1) == codes)
    return "\n".join(
        [
            f"{m:,} rows, {n:,} column{'s' * (n != 1)}. {outcome}. Penalty: {penalty}.",
            "",
            *rows,
            "",
            "On these rows:",
            f"  log loss  {loss:.4f}  ({null_loss:.4f} with the intercept alone)",
            f"  accuracy  {accuracy:6.1%}  ({counts.max() / m:.1%} for the commonest class)",
        ]
    )
