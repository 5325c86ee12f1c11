"""Minimising an `Objective`. Solvers see totals over the rows, and never X."""
