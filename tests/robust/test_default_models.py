"""The default classifier and regressor, on cohorts whose true risk is known for any gaps."""

import copy
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from steadfit import InputError, RobustClassifier, RobustRegressor, damage, load, save
from steadfit.errors import InputWarning
from steadfit.nn import runtime

NAMES = ["crp", "wbc", "urea", "age", "noise"]
EFFECTS = np.array([1.0, 0.5, -0.5, 0.4, 0])
COVARIANCE = np.eye(5) + np.pad(0.5 * (1 - np.eye(3)), (0, 2))
RESIDUAL = 0.7


def cohort(rows, seed):
    """Return inputs and a number; the event is that the number is above 0.5."""
    rng = np.random.default_rng(seed)
    x = rng.multivariate_normal(np.zeros(5), COVARIANCE, rows)
    return pd.DataFrame(x, columns=NAMES), x @ EFFECTS + rng.normal(0, RESIDUAL, rows)


def true_risk(X, sd):
    """Return the exact risk, given readings with one error SD for each column."""
    gain = EFFECTS @ COVARIANCE @ np.linalg.inv(COVARIANCE + np.diag(np.square(sd)))
    variance = (EFFECTS - gain) @ COVARIANCE @ EFFECTS + RESIDUAL**2
    return norm.cdf((X.fillna(0).to_numpy() @ gain - 0.5) / variance**0.5)


X, LEVEL = cohort(3000, 0)
NEW, NEW_LEVEL = cohort(3000, 1)
Y, NEW_Y = LEVEL > 0.5, NEW_LEVEL > 0.5


@pytest.fixture(scope="module")
def model():
    return RobustClassifier({"blood": ["crp", "wbc"]}).fit(X, Y)


@pytest.fixture(scope="module")
def regressor():
    return RobustRegressor(effort="fast").fit(X, 100 + 10 * LEVEL)


def risk(model, table, **arguments):
    return model.predict_proba(table, **arguments)[:, 1]


@pytest.mark.parametrize("lost", [[], ["crp"], ["crp", "wbc"], ["urea", "age"], NAMES])
def test_the_risk_is_the_true_one_for_any_subset_of_inputs(model, lost):
    table = NEW.assign(**dict.fromkeys(lost, np.nan))
    truth = true_risk(table, [1e6 * (name in lost) for name in NAMES])
    assert np.abs(risk(model, table) - truth).mean() < 0.045


def test_a_declared_sd_gives_the_true_risk_and_beats_ignoring_it(model):
    noisy = NEW.assign(crp=NEW.crp + np.random.default_rng(2).normal(0, 1.5, len(NEW)))
    truth = true_risk(noisy, [1.5, 0, 0, 0, 0])
    told = np.abs(risk(model, noisy.assign(s=1.5), error_sd={"crp": "s"}) - truth).mean()
    assert told < 0.045
    assert np.abs(risk(model, noisy) - truth).mean() > 3 * told


def test_an_sd_leads_gradually_from_the_plain_prediction_to_the_unavailable_one(model):
    rows = NEW[:300]
    sds = [0, 1e-6, *np.geomspace(0.05, 40, 16), 1e9, np.inf]
    path = np.array([risk(model, rows, error_sd={"crp": sd}) for sd in sds])
    assert_array_equal(path[0], risk(model, rows))
    assert np.abs(path[1] - path[0]).mean() < 1e-4
    assert_array_equal(path[-2], path[-1])
    assert_allclose(path[-1], risk(model, rows.assign(crp=0.0), error_sd={"crp": np.inf}))
    assert np.abs(np.diff(path, axis=0)).mean(axis=1).max() < np.abs(path[-1] - path[0]).mean() / 3


@pytest.mark.parametrize(
    ("error_sd", "message"),
    [({"crp": -1}, "negative"), ({"ldh": 1}, "'ldh'"), ({"crp": "crp_sd"}, "'crp_sd'")],
)
def test_a_bad_sd_is_an_error(model, error_sd, message):
    with pytest.raises(InputError, match=message):
        model.predict(NEW, error_sd=error_sd)


def test_a_devices_error_is_learnt_from_its_name():
    rng = np.random.default_rng(3)
    device = rng.choice(["analyser", "strip"], len(X))
    table = X.assign(crp=X.crp + rng.normal(0, 1.2 * (device == "strip")), device=device)
    fitted = RobustRegressor(grades={"crp": "device"}, effort="fast").fit(table, LEVEL)
    assert fitted.quality_.graded[0].sd[:2] == pytest.approx([0, 1.2], abs=0.15)
    assert "strip: 1." in fitted.describe()["Measurement quality"]


def test_an_ordered_test_is_informative_and_an_unavailable_one_is_not():
    rng = np.random.default_rng(0)
    ordered = rng.random(len(X)) < 0.5
    table = X[["noise"]].assign(lactate=np.where(ordered, rng.normal(size=len(X)), np.nan))
    died = rng.random(len(X)) < np.where(ordered, 0.5, 0.1)
    fitted, without = RobustClassifier().fit(table, died), table.assign(lactate=np.nan)
    assert risk(fitted, without).mean() < 0.2
    assert risk(fitted, without, error_sd={"lactate": np.inf}).mean() == pytest.approx(
        0.3, abs=0.04
    )


LOSSES = [
    damage.Clean(),
    damage.RandomCells(0.3),
    damage.RandomCells(0.7),
    damage.Columns(NAMES[:2]),
]


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_sets_and_intervals_keep_their_level(model, regressor, loss):
    table = loss.apply(NEW).table
    sets = model.predict_set(table, 0.9)
    # Rows of which nothing is known are all alike, so no class can be ruled out for any of them.
    known = table.notna().any(axis=1).to_numpy()
    assert sets[~known].all()
    covered = [sets[known & ~NEW_Y, 0].mean(), sets[known & NEW_Y, 1].mean()]
    assert covered == pytest.approx([0.9, 0.9], abs=0.035)
    low, high = (regressor.predict_interval(table, 0.9).T - 100) / 10
    assert ((low < NEW_LEVEL) & (high > NEW_LEVEL)).mean() == pytest.approx(0.9, abs=0.03)


def test_intervals_only_widen_as_inputs_go(regressor):
    tables = [NEW[:200].assign(**dict.fromkeys(NAMES[:count], np.nan)) for count in range(6)]
    widths = np.array([np.diff(regressor.predict_interval(table))[:, 0] for table in tables])
    assert (np.diff(widths, axis=0) > -1e-9).all()
    assert widths[0].mean() == pytest.approx(2 * 1.645 * 10 * RESIDUAL, rel=0.1)
    assert (widths[-1] > 1.5 * widths[0]).all()


def test_contributions_add_up_and_the_strongest_gap_is_suggested(model):
    table = NEW[:40].assign(crp=np.nan, noise=np.nan).set_axis(range(100, 140))
    why = model.explain(table)
    assert_allclose(why.baseline + why.contributions.sum(axis=1), risk(model, table), atol=1e-6)
    assert why.contributions.crp.isna().all()
    assert np.corrcoef(why.contributions.age, table.age)[0, 1] > 0.8
    assert (why.measure_next.idxmax(axis=1) == "blood").all()
    assert why.measure_next.age.isna().all()
    assert why.measure_next.index.equals(table.index)


def test_adapting_to_a_site_that_loses_high_values_helps(tmp_path):
    site = NEW.assign(crp=NEW.crp.mask(NEW.crp > 0.2))
    plain = RobustClassifier(effort="fast").fit(X, Y)
    adapted = RobustClassifier(effort="fast", rehearse=damage.LikeSite(site[:1000])).fit(X, Y)
    save(adapted, tmp_path / "model")
    adapted = load(tmp_path / "model")
    losses = [log_loss(NEW_Y[1000:], risk(each, site[1000:])) for each in (plain, adapted)]
    assert losses[1] < 0.92 * losses[0]
    assert "loses high values of 'crp'" in adapted.describe()["Adapted to"]


def test_recalibration_corrects_a_shifted_site(regressor, tmp_path):
    save(regressor, tmp_path / "model")
    fitted, there = load(tmp_path / "model"), 120 + 10 * NEW_LEVEL
    fitted.recalibrate(NEW[:100], there[:100])
    assert fitted.predict(NEW).mean() == pytest.approx(there.mean(), abs=2)
    assert_allclose(fitted.predict_interval(NEW).mean(axis=1), fitted.predict(NEW))


def test_recentring_moves_toward_a_sicker_site_and_leaves_a_like_one(model, regressor):
    sicker = np.random.default_rng(0).random(len(NEW)) < np.where(NEW_Y, 1, 0.15)
    site, moved = NEW[sicker].assign(crp=np.nan), copy.copy(model)
    before, after = risk(model, site).mean(), risk(moved.recentre(site), site).mean()
    assert before + 0.05 < after < NEW_Y[sicker].mean()
    assert np.abs(risk(moved.recentre(NEW), NEW) - risk(model, NEW)).mean() < 0.02
    site, moved = NEW[sicker], copy.copy(regressor)
    before, after = regressor.predict(site).mean(), moved.recentre(site).predict(site).mean()
    assert abs(after - 100 - 10 * NEW_LEVEL[sicker].mean()) < abs(before - after) / 2


def test_weights_shift_the_risk_and_copies_of_a_patient_do_not_leak():
    weighted = RobustClassifier(effort="fast").fit(X[["noise"]], Y, sample_weight=1 + 3 * Y)
    expected = np.average(Y, weights=1 + 3 * Y)
    assert risk(weighted, NEW[["noise"]]).mean() == pytest.approx(expected, abs=0.02)
    patient, coin = np.arange(1200) // 6, np.random.default_rng(0).random(200) < 0.5
    grouped = RobustClassifier(effort="fast").fit(X.iloc[patient], coin[patient], groups=patient)
    assert grouped.gap_costs_["clean"] < 3
    assert risk(grouped, NEW).std() < 0.1


def test_a_hundred_rows_and_one_percent_events_are_enough():
    small = RobustClassifier().fit(X[:100], Y[:100])
    well_specified = LogisticRegression().fit(X[:100], Y[:100])
    assert log_loss(NEW_Y, risk(small, NEW)) < 1.2 * log_loss(NEW_Y, risk(well_specified, NEW))
    cut = np.quantile(LEVEL, 0.99)
    rare = RobustClassifier().fit(X, cut < LEVEL)
    assert risk(rare, NEW).mean() == pytest.approx(0.01, abs=0.004)
    assert roc_auc_score(cut < NEW_LEVEL, risk(rare, NEW)) > 0.95
    with pytest.raises(InputError, match="Too few calibration rows"):
        rare.predict_set(NEW, 0.99)


def test_three_classes_get_calibrated_probabilities():
    classes = np.array(["low", "middle", "top"])
    fitted = RobustClassifier().fit(X[:1000], classes[np.digitize(LEVEL[:1000], [-0.5, 1])])
    truth = np.digitize(NEW_LEVEL, [-0.5, 1])
    chances = fitted.predict_proba(damage.RandomCells(0.4).apply(NEW).table)
    assert chances.max(axis=1).mean() == pytest.approx(
        (chances.argmax(1) == truth).mean(), abs=0.04
    )
    assert (fitted.predict(NEW) == classes[truth]).mean() > 0.65


def test_the_network_is_handed_a_threshold_that_decides_the_outcome():
    table = X[:1000].assign(ward=np.resize(["a", "b", "c"], 1000))[["ward", *NAMES]]
    with pytest.warns(InputWarning, match="almost perfectly") as caught:
        fitted = RobustClassifier().fit(table, table.urea > 0.7)
    assert caught[0].filename == __file__
    weights = fitted.ensemble_.network.weights
    assert (weights["cut_term"][:, 0] == NAMES.index("urea")).all()
    assert weights["cut_at"][:, 0, 0] == pytest.approx(
        norm.ppf((table.urea < 0.7).mean()), abs=0.05
    )


def test_a_table_of_categories_alone_is_learnt():
    table = (X[:400] > 0).astype(str)
    assert (
        roc_auc_score(NEW_Y, risk(RobustClassifier().fit(table, Y[:400]), (NEW > 0).astype(str)))
        > 0.75
    )


def test_a_fit_that_fails_leaves_no_model():
    failed = RobustClassifier(device="abacus")
    with pytest.raises(InputError, match="abacus"):
        failed.fit(X[:60], Y[:60])
    with pytest.raises(NotFittedError):
        failed.predict(NEW)


def test_a_worker_process_trains_the_same_network(monkeypatch):
    here = risk(RobustClassifier(device="cpu").fit(X[:60], Y[:60]), NEW[:50])
    monkeypatch.setattr(runtime, "OWN_PROCESS", True)
    assert_array_equal(risk(RobustClassifier(device="cpu").fit(X[:60], Y[:60]), NEW[:50]), here)


def test_scoring_a_saved_model_does_not_import_torch(model, tmp_path):
    save(model, tmp_path / "model")
    script = (
        "import sys, steadfit; print(steadfit.load(sys.argv[1]).predict_proba([[1] * 5])[0, 1]);"
        "assert 'torch' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"])
    assert float(printed) == pytest.approx(risk(model, np.ones((1, 5)))[0])


@pytest.mark.parametrize("kind", [RobustClassifier, RobustRegressor])
def test_scikit_learns_estimator_checks(kind):
    reason = "Damage is drawn for each row, so a weight is not the same as repeating the row."
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(
            kind(effort="fast"),
            expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": reason},
            on_fail=None,
        )
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
