"""Compiled loops over one block of rows. They check nothing: callers validate."""
