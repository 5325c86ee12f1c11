import mpmath
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn import linear_model, metrics
from sklearn.calibration import calibration_curve

from fastlogreg import textbook
from tests.truth import optimum, random_data, table_t

problems = st.builds(
    random_data, st.integers(2, 30), st.integers(1, 4), st.just(2), st.integers(0, 99)
)


def slopes_of(function, theta, h=1e-6):
    steps = h * np.eye(len(theta))
    return np.array([function(theta + step) - function(theta - step) for step in steps]) / (2 * h)


@pytest.mark.parametrize("z", [-800, -745, -40, -1e-9, 0, 0.3, 36, 40, 800])
@pytest.mark.parametrize("y", [0, 1])
def test_one_row_is_right_to_rounding_at_any_score(z, y):
    with mpmath.workdps(400):
        p = 1 / (1 + mpmath.exp(-z))
        loss, slope = float(-mpmath.log(p if y else 1 - p)), float(p - y)
    row = np.ones((1, 1)), np.array([float(y)]), np.array([float(z)]), 0.0
    assert textbook.sigmoid(float(z)) == pytest.approx(float(p), rel=1e-15, abs=0)
    assert textbook.loss(*row) == pytest.approx(loss, rel=1e-15, abs=0)
    assert textbook.residual(z, y) == pytest.approx(slope, rel=1e-15, abs=0)
    # The literal p - y has the rounding error of p, however small the difference is.
    assert textbook.gradient(*row)[1] == pytest.approx(slope, rel=1e-15, abs=2.3e-16 * float(p))


@pytest.mark.parametrize("z", [[0, 1, 2], [-1000, -1001, -999], [800, 760, 0], [5, 5, -700]])
def test_softmax_is_right_to_rounding_at_any_scores(z):
    with mpmath.workdps(400):
        p = [mpmath.exp(score) / sum(map(mpmath.exp, z)) for score in z]
        log_p = [float(mpmath.log(share)) for share in p]
    np.testing.assert_allclose(textbook.softmax(z), list(map(float, p)), 1e-15)
    np.testing.assert_allclose(textbook.log_softmax(z), log_p, 1e-15)


@given(problems, st.sampled_from([0.01, 1, np.inf]))
def test_each_derivative_is_the_slope_of_the_one_before(problem, C):
    X, y = problem
    theta = np.cos(np.arange(X.shape[1] + 1))

    def flat(function, *more):
        return lambda theta: np.append(*function(X, y, theta[:-1], theta[-1], *more))

    def loss(theta):
        return textbook.loss(X, y, theta[:-1], theta[-1])

    def penalised_loss(theta):
        return textbook.penalised_loss(X, y, theta[:-1], theta[-1], C)

    for function, derivative in [
        (loss, flat(textbook.gradient)(theta)),
        (penalised_loss, flat(textbook.penalised_gradient, C)(theta)),
        (flat(textbook.gradient), textbook.hessian(X, theta[:-1], theta[-1])),
    ]:
        np.testing.assert_allclose(derivative, slopes_of(function, theta), 1e-7, 1e-7)


def test_the_softmax_gradient_is_the_slope_of_the_softmax_loss():
    X, y = random_data(50, 2, classes=4)
    theta = np.cos(np.arange(12.0))
    W, b = theta[:8].reshape(4, 2), theta[8:]
    expected = metrics.log_loss(y, special.softmax(X @ W.T + b, axis=1))
    assert textbook.softmax_loss(X, y, W, b) == pytest.approx(expected, rel=1e-13)
    slopes = slopes_of(lambda t: textbook.softmax_loss(X, y, t[:8].reshape(4, 2), t[8:]), theta)
    np.testing.assert_allclose(np.append(*textbook.softmax_gradient(X, y, W, b)), slopes, 1e-7)


def test_the_penalised_gradient_vanishes_at_scikit_learns_fit():
    X, y = random_data(50, 3)
    peer = linear_model.LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y)
    dw, db = textbook.penalised_gradient(X, y, peer.coef_[0], peer.intercept_[0], 0.1)
    np.testing.assert_allclose(np.append(dw, db), 0, atol=1e-10)


def test_an_epoch_of_single_rows_is_scikit_learns():
    X, y = random_data(50, 3)
    peer = linear_model.SGDClassifier(
        "log_loss", penalty=None, learning_rate="constant", eta0=0.1, shuffle=False
    ).partial_fit(X, y, classes=[0, 1])
    ours = np.append(*textbook.epoch(X, y, np.zeros(3), 0, 0.1, 1))
    np.testing.assert_allclose(ours, np.append(peer.coef_, peer.intercept_), 1e-12)


@given(problems, st.integers(1, 40))
def test_an_epoch_uses_each_row_once_and_leaves_w_alone(problem, batch_size):
    X, y = problem
    start = np.ones(X.shape[1])
    ours, w, b = textbook.epoch(X, y, start, 0, 0.5, batch_size), start, 0
    assert (start == 1).all()
    for rows in np.split(np.arange(len(y)), range(batch_size, len(y), batch_size)):
        errors = special.expit(X[rows] @ w + b) - y[rows]
        w, b = w - 0.5 * errors @ X[rows] / len(rows), b - 0.5 * errors.mean()
    np.testing.assert_allclose(np.append(*ours), np.append(w, b), 1e-9, 1e-12)


def newton(X, y):
    w, b = np.zeros(X.shape[1]), 0.0
    for _ in range(8):
        w, b = textbook.newton_update(X, y, w, b)
    return w, b


def test_newton_and_the_standard_errors_match_the_closed_form():
    X, y = table_t()
    w, b = newton(X, y)
    assert (*w, b) == pytest.approx((np.log(16), -np.log(4)), rel=1e-12)
    assert textbook.standard_errors(X, w, b) ** 2 == pytest.approx([1.25, 0.625], rel=1e-12)


def test_newton_reaches_the_minimum_in_any_units():
    X, y = random_data(200, 3)
    X = X * [1e-4, 1, 1e5]
    w, b = newton(X, y)
    np.testing.assert_allclose(np.append(b, w), optimum(X, y, np.inf)[0], 1e-8)


@given(problems, st.sampled_from([0, 0.2, 0.5, 1]), st.integers(1, 12))
def test_the_judgements_are_scikit_learns(problem, threshold, bins):
    X, y = problem
    p = textbook.probabilities(X, np.ones(X.shape[1]), 0.5)
    np.testing.assert_allclose(p, special.expit(X.sum(axis=1) + 0.5), 1e-13)
    p[:2] = 0, 1
    expected = metrics.confusion_matrix(y, p > threshold)
    np.testing.assert_equal(textbook.confusion(y, p, threshold), expected)
    expected = calibration_curve(y, p, n_bins=bins, strategy="uniform")[::-1]
    np.testing.assert_allclose(textbook.calibration(y, p, bins), expected)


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
        ("class_scores", ([1, 2], [[1], [2]], [0, 0]), "x needs a value per column"),
        ("hessian", ([[1, 2]], [1], 0), r"w a value per column. X has the shape \(1, 2\)"),
        ("penalised_loss", ([[1]], [0], [1], 0, 0), "C must be above 0"),
        ("epoch", ([[1]], [0], [1], 0, 0.1, 0), "batch_size must be a whole number"),
        ("epoch", ([[1]], [0], [1], 0, 0.1, 2.5), "batch_size must be a whole number"),
        ("confusion", ([0, 1], [0.5], 0.5), "a value per row"),
        ("confusion", ([0.5], [0.5], 0.5), "whole numbers"),
        ("confusion", ([1], [0.5], 50), "threshold must be from 0 to 1"),
        ("calibration", ([1], [-2.0], 5), "p must hold probabilities"),
    ],
)
def test_bad_arguments_are_refused_in_plain_words(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(textbook, name)(*arguments)


def test_a_learners_compiled_code_can_call_the_loops():
    own = numba.njit(lambda X, y, w: textbook.loss(X, y, w, 0.0) + textbook.sigmoid(0.0))
    assert own(np.ones((2, 1)), np.ones(2), np.zeros(1)) == pytest.approx(np.log(2) + 0.5)
    with pytest.raises(IndexError):
        own(np.ones((2, 1)), np.ones(1), np.zeros(1))
