import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastlogreg import textbook
from fastlogreg.lesson.ladder import STEPS
from tests.truth import random_data


@pytest.mark.parametrize("name", STEPS)
@settings(max_examples=20)
@given(
    m=st.integers(2, 250),
    n=st.sampled_from([1, 3, 37]),
    size=st.sampled_from([0, 1, 1000]),
    order=st.sampled_from("CF"),
)
def test_every_step_gives_the_textbook_sums(name, m, n, size, order):
    X, y = random_data(m, n)
    w = size * np.cos(np.arange(n))
    expected = np.hstack([textbook.loss(X, y, w, 0.5), *textbook.gradient(X, y, w, 0.5)])
    answer = STEPS[name](np.asarray(X, order=order), y.astype(float), w, 0.5)
    np.testing.assert_allclose(np.hstack(answer), expected, rtol=1e-11, atol=1e-12)


def test_threads_do_not_change_the_bits(monkeypatch):
    data = *random_data(5000, 3), np.ones(3), 0.5
    together = STEPS["add threads"](*data)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    np.testing.assert_equal(STEPS["add threads"](*data), together)


@pytest.mark.parametrize("name", STEPS)
def test_no_step_reads_past_an_array(name):
    with pytest.raises(ValueError, match="w must have one value per column"):
        STEPS[name]([[1.0, 2.0]], [1], [1.0], 0.0)
