import mpmath
import numba
import numpy as np
import pytest

from fastlogreg import textbook
from tests.truth import random_data


@pytest.mark.parametrize("z", [-800, -745, -40, -1e-9, 0, 0.3, 36, 40, 800])
@pytest.mark.parametrize("y", [0, 1])
def test_one_row_is_right_to_rounding_at_any_score(z, y):
    with mpmath.workdps(400):
        p = 1 / (1 + mpmath.exp(-z))
        loss, slope = float(-mpmath.log(p if y else 1 - p)), float(p - y)
    row = np.ones((1, 1)), np.array([float(y)]), np.array([float(z)]), 0.0
    assert textbook.sigmoid(float(z)) == pytest.approx(float(p), rel=1e-15, abs=0)
    assert textbook.loss(*row) == pytest.approx(loss, rel=1e-15, abs=0)
    assert textbook.gradient(*row)[1] == pytest.approx(slope, rel=1e-15, abs=0)


def test_gradient_is_the_slope_of_the_loss():
    X, y = random_data(50, 3)
    theta, h = np.array([0.5, -1.0, 0.2, 0.3]), 1e-6

    def loss(theta):
        return textbook.loss(X, y, theta[:3], theta[3])

    slopes = [(loss(theta + step) - loss(theta - step)) / (2 * h) for step in h * np.eye(4)]
    np.testing.assert_allclose(np.append(*textbook.gradient(X, y, theta[:3], 0.3)), slopes, 1e-7)


@pytest.mark.parametrize("function", [textbook.loss, textbook.gradient])
@pytest.mark.parametrize(("labels", "weights"), [(4, 2), (5, 3)])
def test_wrong_lengths_are_refused(function, labels, weights):
    with pytest.raises(ValueError, match="a value per"):
        function(np.ones((5, 2)), np.ones(labels), np.ones(weights), 0.0)


def test_softmax_of_two_classes_is_the_sigmoid():
    X, y = random_data(50, 3)
    w = np.array([300.0, -1.0, 0.2])
    W, b = np.array([np.ones(3), 1 + w]), np.array([-1000, -999.5])
    assert textbook.softmax_loss(X, y, W, b) == pytest.approx(textbook.loss(X, y, w, 0.5))
    (dW, db), expected = (
        textbook.softmax_gradient(X, y, W, b),
        np.append(*textbook.gradient(X, y, w, 0.5)),
    )
    np.testing.assert_allclose(np.c_[dW, db], [-expected, expected], 1e-9)


def test_lists_and_keywords_give_what_arrays_give():
    X, y, w = [[1, 2], [3, -1]], [True, False], [1, 0]
    expected = np.mean(np.logaddexp(0, [-2, 4]))
    assert textbook.loss(X, y, b=1, w=w) == pytest.approx(expected)
    assert textbook.softmax_loss(X, [1.0, 0.0], [[0, 0], w], [0, 1]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("sigmoid", ([1, 2],), r"z must be one number, but has the shape \(2,\)"),
        ("log_sigmoid", (None,), "z must be one number"),
        ("loss", ([1, 2], [0, 1], [1], 0), "X must be a table"),
        ("loss", ([[1], [2, 3]], [0, 1], [1], 0), "X must be .* ragged"),
        ("loss", ([[1], [2]], ["no", "yes"], [1], 0), "y must be .* not numeric"),
        ("loss", ([[1], [2]], [[0], [1]], [1], 0), r"y must be a flat list .* \(2, 1\)"),
        ("loss", ([[1], [2]], [0, np.nan], [1], 0), "0 or 1"),
        ("gradient", ([[1], [2]], [-1, 1], [1], 0), "0 or 1"),
        ("gradient", ([[1], [2]], [0, 1], [1], [0]), "b must be one number"),
        ("softmax_loss", ([[1]], [0.5], [[1], [2]], [0, 0]), "whole numbers"),
        ("softmax_loss", ([[1]], [2], [[1], [2]], [0, 0]), "number the classes"),
        ("softmax_gradient", ([[1]], [0], [1, 2], [0, 0]), "W must be a table"),
        ("softmax_gradient", ([[1]], [0], [[1], [2]], [0]), "b a value per class"),
    ],
)
def test_bad_arguments_are_refused_in_plain_words(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(textbook, name)(*arguments)


def test_a_learners_compiled_code_can_call_the_loops():
    own = numba.njit(lambda X, y, w: textbook.loss(X, y, w, 0.0) + textbook.sigmoid(0.0))
    assert own(np.ones((2, 1)), np.ones(2), np.zeros(1)) == pytest.approx(np.log(2) + 0.5)
