"""Standard errors, tests and intervals. Like the solvers, they see only totals over the rows."""
