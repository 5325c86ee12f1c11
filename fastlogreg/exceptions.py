"""Warnings of our own."""

from sklearn.exceptions import ConvergenceWarning


class SeparationWarning(ConvergenceWarning):
    """Some columns predict some rows perfectly, so the likelihood has no maximum.

    >>> import warnings
    >>> warnings.simplefilter("error", SeparationWarning)  # to stop at such a fit
    """
