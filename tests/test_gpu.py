"""The GPU against the CPU. Without a GPU these skip, and test_gpu_simulator.py runs the kernels."""

import pickle

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import fastlogreg
from fastlogreg import LogisticRegression
from tests import test_accuracy
from tests.truth import assert_optimal, parameters, random_data, table_t, unpenalised

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.skipif(not cupy.is_available(), reason="needs a GPU")


def tensor(array):
    return pytest.importorskip("torch").as_tensor(array, device="cuda")


@pytest.mark.parametrize(
    ("m", "n", "dtype", "order"),
    [
        (1, 1, "d", "C"),
        (300_007, 2, "f", "C"),
        (100_003, 100, "d", "C"),
        (100_003, 100, "f", "F"),
        (5_001, 1_000, "f", "C"),
        (301, 7_000, "d", "C"),
        (5_003, 9_000, "f", "F"),
    ],
)
def test_the_pass_is_the_cpu_pass_and_repeats_to_the_bit(m, n, dtype, order):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.normal(size=(m, n)), dtype, order=order)
    y, w = rng.choice([0, 0.3, 1], m), rng.normal(size=n)
    first = np.hstack(fastlogreg.loss_and_gradient(X, y, w, 0.3, device="cuda"))
    np.testing.assert_allclose(
        first, np.hstack(fastlogreg.loss_and_gradient(X, y, w, 0.3)), 0, 1e-12
    )
    again = fastlogreg.loss_and_gradient(cupy.asarray(X), cupy.asarray(y), w, 0.3)
    np.testing.assert_equal(np.hstack(again), first)


@pytest.mark.parametrize(
    ("m", "n", "classes", "dtype", "order"),
    [
        (500, 20, 2, "d", "C"),
        (400_000, 100, 2, "f", "F"),
        (60_000, 20, 4, "d", "C"),
        (30_000, 8, 45, "f", "C"),
        (40, 300, 3, "d", "C"),
        (300, 9_000, 2, "d", "C"),
    ],
)
def test_fits_and_predictions_are_the_cpu_ones(m, n, classes, dtype, order):
    X, y = random_data(m, n, classes)
    X, weights = np.asarray(X + 100, dtype, order=order), np.arange(m) % 7 + 0.1
    options = {"tol": 1e-9, "class_weight": "balanced"}
    expected = LogisticRegression(**options).fit(X, y, weights)
    data = [cupy.asarray(array) for array in (X, y, weights)]
    model = LogisticRegression(**options).fit(*data)
    np.testing.assert_allclose(parameters(model), parameters(expected), 1e-6, 1e-7)
    np.testing.assert_equal(parameters(LogisticRegression(**options).fit(*data)), parameters(model))
    for method in "decision_function", "predict", "predict_proba", "predict_log_proba":
        answer = getattr(model, method)(data[0]).get()
        np.testing.assert_allclose(answer, getattr(model, method)(X), 1e-9, 1e-9, strict=True)
    assert model.score(*data) == model.score(X, y, weights)


@pytest.mark.parametrize("twist", test_accuracy.TWISTS)
def test_awkward_data_reaches_the_optimum(twist):
    X, y = twist(*random_data(60_000, 20), np.random.default_rng(1))
    assert_optimal(unpenalised(device="cuda").fit(X, y), X, y)


@pytest.mark.parametrize("classes", [2, 4])
def test_redundant_and_separating_columns(classes):
    X, y = random_data(60_000, 19, classes)
    assert not unpenalised(device="cuda").fit(np.c_[X, X[:, 0]], y).coef_[:, -1].any()
    with pytest.warns(ConvergenceWarning, match="separated"):
        unpenalised(device="cuda").fit(np.c_[X, (y == 1) & (X[:, 0] > 3)], y)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("errors", [{}, {"robust": True}, {"clusters": np.arange(40_000) // 7}])
def test_the_summary_is_the_cpu_summary(classes, errors):
    X, y = random_data(40_000, 6, classes)
    offset = np.random.default_rng(0).normal(size=(40_000, 3))[:, 0 if classes == 2 else slice(3)]
    data = {"X": X, "y": y, "sample_weight": 1.0 + np.arange(40_000) % 3, "offset": offset}
    data |= {"trials": 1.0 + np.arange(40_000) % 2} if classes == 2 else {}
    moved = {name: cupy.asarray(array) for name, array in data.items()}
    expected = unpenalised().fit(**data).summary(**data, **errors)
    summary = unpenalised().fit(**moved).summary(**moved, **errors)
    for name in "coef", "std_err", "deviance", "null_deviance", "aic":
        np.testing.assert_allclose(getattr(summary, name), getattr(expected, name), 1e-6, 1e-7)
    if not errors:
        limits = [each.conf_int(method="profile") for each in (summary, expected)]
        np.testing.assert_allclose(*limits, 0, 1e-6)


def test_firth_and_the_limits_of_separation():
    X, y = map(tensor, table_t(events=(5, 10)))
    assert unpenalised(firth=True).fit(X, y).coef_[0, 0] == pytest.approx(np.log(21))
    with pytest.warns(fastlogreg.SeparationWarning, match="x0"):
        summary = unpenalised().fit(X, y).summary(X, y)
    np.testing.assert_allclose(summary.coef, [0, np.inf], atol=1e-9)


@pytest.mark.parametrize(("m", "n", "classes"), [(40_000, 20, 2), (300, 500, 2), (500, 20, 3)])
def test_l1_bounds_paths_and_cross_validation(m, n, classes):
    X, y = random_data(m, n, classes)
    options = {"Cs": [0.01, 0.1], "bounds": (-0.2, None), "tol": 1e-8}
    paths = [fastlogreg.logistic_path(X, y, device=where, **options) for where in ("cuda", "cpu")]
    np.testing.assert_allclose(paths[0].coef, paths[1].coef, 0, 1e-6)
    model = fastlogreg.LogisticRegressionCV(cv=3, l1_ratios=[0.5], **options)
    expected = model.fit(X, y).scores_
    np.testing.assert_allclose(model.fit(cupy.asarray(X), cupy.asarray(y)).scores_, expected, 1e-6)


@pytest.mark.parametrize("move", [cupy.asarray, tensor])
def test_arrays_come_back_as_they_went_in(move):
    X, y = table_t()
    model = pickle.loads(pickle.dumps(unpenalised().fit(move(X), move(y == 1))))
    np.testing.assert_allclose(parameters(model), [[-np.log(4), np.log(16)]])
    dw = fastlogreg.gradient(move(X), move(y), move(np.zeros(1)), 0)[0]
    for result in model.predict(move(X)), model.predict_proba(move(X)), model.distance(move(X)), dw:
        assert type(result) is type(move(X))
    assert dw.tolist() == [-0.15]
    assert model.predict(move(X)[::10]).tolist() == [False, True]
    named = unpenalised(device="cpu").fit(move(X.astype(int)), np.array(["no", "yes"])[y])
    assert named.predict(move(X.astype(int))[::10]).tolist() == ["no", "yes"]


def test_tensors_of_a_model_in_training():
    torch, (X, y) = pytest.importorskip("torch"), table_t()
    with torch.cuda.stream(torch.cuda.Stream()):
        features = tensor(X).requires_grad_().to(torch.bfloat16)
        assert unpenalised().fit(features, y).coef_[0, 0] == pytest.approx(np.log(16))


def test_bad_values_are_named():
    X, y = (cupy.asarray(array, float) for array in random_data(60_000, 20))
    model = LogisticRegression().fit(X, y)
    X[-1, 3] = np.inf
    for call in lambda: model.fit(X, y), lambda: model.predict_proba(X):
        with pytest.raises(ValueError, match="infinity at row 59999, column 3"):
            call()
    y[7] = np.nan
    with pytest.raises(ValueError, match="at row 7"):
        model.fit(X, y)


def test_too_little_memory_is_a_clear_error():
    pool = cupy.cuda.MemoryPool()
    pool.set_limit(size=10**6)
    with cupy.cuda.using_allocator(pool.malloc), pytest.raises(MemoryError, match="GB are free"):
        LogisticRegression(device="cuda").fit(*random_data(60_000, 20))
