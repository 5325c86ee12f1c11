"""Tools for learners. Nothing that fits a model depends on them."""
