import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import RocCurveDisplay, roc_auc_score

from fastlogreg import LogisticRegressionCV, logistic_path, plots
from tests.truth import random_data, table_t, unpenalised

X, y = random_data(300, 3)
TABLE = pd.DataFrame(X, columns=["a", r"$\nonsense$", "_c"])


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.draw_without_rendering()  # fails if a name was taken for a formula


def test_the_path_has_a_named_line_per_coefficient(ax):
    path = logistic_path(TABLE, y, Cs=5)
    plots.path(path, ax)
    drawn = sorted(line.get_ydata()[-1] for line in ax.lines)
    np.testing.assert_equal(drawn, np.sort(path.coef[-1, 0]))
    assert len(ax.get_legend().texts) == 3


def test_the_validation_curve_marks_the_choice(ax):
    model = LogisticRegressionCV().fit(X, y)
    curve, choice = plots.validation_curve(model, ax).lines
    assert curve.get_xdata()[curve.get_ydata().argmax()] == choice.get_xdata()[0] == model.C_


def test_odds_ratios_leave_out_the_intercept(ax):
    summary = unpenalised().fit(TABLE, y).summary(TABLE, y)
    plots.odds_ratios(summary, ax=ax)
    np.testing.assert_allclose(ax.lines[1].get_xdata(), summary.odds_ratio[1:])
    bars = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(bars, np.exp(summary.conf_int()[1:]))


def test_a_saturated_model_is_calibrated(ax):
    plots.calibration(unpenalised().fit(*table_t()), *table_t(), ax=ax)
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [[0.2, 0.2], [0.8, 0.8]])


def test_scikit_learn_displays_take_the_model(ax):
    model = unpenalised().fit(X, y)
    display = RocCurveDisplay.from_estimator(model, X, y, ax=ax)
    assert display.roc_auc == pytest.approx(roc_auc_score(y, X @ model.coef_[0]))
