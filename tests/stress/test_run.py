import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from statsmodels.stats.multitest import multipletests

from steadfit import InputError, InputWarning, damage, stress_test
from steadfit.stress import StressResult, bench, measuring, run


@pytest.fixture(scope="module")
def result(cohort):
    def blunt(X):
        return 0.25 + 0.3 * (X["b"].fillna(0) > 0).to_numpy()

    sites = np.array(["big"] * 400 + ["middling"] * 190 + ["Dr Rare's clinic"] * 10)
    return stress_test(
        {"line": cohort.line, "blunt": blunt},
        cohort.X,
        cohort.y,
        reference=cohort.train,
        reference_y=cohort.train_y,
        panels={"pair": ["a", "twin"]},
        subsets={"rural": ["b", "ward"]},
        subgroups={"site": sites},
        threshold=0.3,
        resamples=60,
        seed=3,
    )


def test_the_default_suite_has_every_family(result):
    assert list(result.table) == ["model", "damage", "level", "metric", "value", "low", "high"]
    assert set(result.conditions.family) == {
        *("clean", "random cells", "high values", "low values", "random columns", "noise"),
        *("strongest columns", "category errors", "device", "each panel", "each column"),
        "only rural",
    }
    assert not result.conditions.duplicated(["damage", "level"]).any()
    assert (result.study.target, result.study.event, result.study.rows) == ("died", "1", 600)


@pytest.mark.parametrize(
    ("name", "level", "rule"),
    [
        ("clean", 0, damage.Clean()),
        ("random cells", 0.4, damage.RandomCells(0.4)),
        ("high values", 0.2, damage.Tail(0.2)),
        ("without pair panel", 1, damage.Columns(["a", "twin"])),
        ("noise", 1, damage.Noise(1.0, columns=["a", "b", "twin", "junk"])),
    ],
)
def test_values_match_a_loop_over_scikit_learn(result, cohort, value, name, level, rule):
    damaged, y = rule.fit(cohort.train).apply(cohort.X, 3), cohort.y
    risk, clean = (cohort.line.predict_proba(X)[:, 1] for X in (damaged.table, cohort.X))
    expected = {
        "auroc": metrics.roc_auc_score(y, risk),
        "auprc": metrics.average_precision_score(y, risk),
        "log_loss": metrics.log_loss(y, risk),
        "brier": metrics.brier_score_loss(y, risk),
        "observed_over_expected": y.mean() / risk.mean(),
        "sensitivity": metrics.recall_score(y, risk >= 0.3),
        "flipped": np.mean((risk >= 0.3) != (clean >= 0.3)),
    }
    for metric, wanted in expected.items():
        found = value(result.table, model="line", damage=name, level=level, metric=metric)
        assert found == pytest.approx(wanted, abs=1e-6), metric
    assert value(result.conditions, "rate", damage=name, level=level) == damaged.rate
    own = {"model": "line", "damage": name, "level": level, "metric": "auroc"}
    in_big = metrics.roc_auc_score(y[:400], risk[:400])
    assert value(result.subgroups, group="big", **own) == pytest.approx(in_big)
    change = expected["auroc"] - metrics.roc_auc_score(y, clean)
    assert value(result.changes, **own) == pytest.approx(change, abs=1e-9)


def test_random_columns_average_five_draws(result, cohort, value):
    rule = damage.RandomColumns(0.5).fit(cohort.train)
    risks = [cohort.line.predict_proba(rule.apply(cohort.X, 3 + k).table) for k in range(5)]
    wanted = np.mean([metrics.log_loss(cohort.y, risk) for risk in risks])
    found = value(result.table, model="line", damage="random columns", level=0.5, metric="log_loss")
    assert found == pytest.approx(wanted)


def test_comparisons_are_corrected_together(result, value):
    table = result.comparisons
    assert table.p_adjusted.to_numpy() == pytest.approx(multipletests(table.p, method="fdr_by")[1])
    assert value(table, "winner", family="clean", metric="brier") == "line"
    wins = [
        value(result.wins, "beats", model=m, family="clean", metric="auroc") for m in result.models
    ]
    assert wins == [1, 0]


def test_importance_finds_what_the_model_cannot_do_without(result):
    own = result.importance[result.importance.model == "line"]
    assert own.input.iloc[0] == "pair"
    assert {"pair", "b"} <= set(own.input[own.essential]) <= {"pair", "a", "twin", "b", "ward"}


def test_a_subset_stands_beside_a_retrained_model(result, cohort, value):
    def terms(X):
        return np.column_stack([X.b, X.ward == "east"])

    best = LogisticRegression().fit(terms(cohort.train), cohort.train_y)
    wanted = metrics.roc_auc_score(cohort.y, best.predict_proba(terms(cohort.X))[:, 1])
    own = {"model": "line", "metric": "auroc"}
    assert value(result.subsets, "retrained", **own) == pytest.approx(wanted, abs=0.02)
    assert value(result.subsets, **own) == value(result.table, damage="only rural", **own)


def test_a_result_holds_aggregates_only_and_survives_json(result, tmp_path):
    text = result.to_json(tmp_path / "result.json")
    assert "Rare" not in text
    assert result.subgroup_sizes.suppressed.tolist() == [False, False, True]
    assert json.loads((tmp_path / "result.json").read_text())["study"]["seed"] == 3
    back = StressResult.from_json(text)
    for name in StressResult.columns():
        pd.testing.assert_frame_equal(getattr(back, name), getattr(result, name))


def test_patients_that_repeat_do_not_narrow_the_interval(cohort, truth, value):
    def width(rows, **more):
        X, y = cohort.X.iloc[rows], cohort.y.iloc[rows]
        table = stress_test(truth, X, y, damages=[], resamples=300, **more).table
        return value(table, "high", metric="auroc") - value(table, "low", metric="auroc")

    rows = np.repeat(np.arange(200), 9)
    assert width(rows, groups=rows) == pytest.approx(width(np.arange(200)), rel=0.01)


def test_patients_that_repeat_unannounced_get_a_warning(cohort, truth):
    X = cohort.X.assign(patient_id=np.arange(600) // 3 + 1000)
    with pytest.warns(InputWarning, match="Patients repeat in 'patient_id'"):
        stress_test(truth, X, cohort.y, damages=[], resamples=0)


def test_work_can_be_sent_to_other_processes(cohort, monkeypatch):
    def table():
        damages = ["without=a", "noise=1"]
        options = {"resamples": 20, "progress": lambda *_: None}
        return stress_test(cohort.line, cohort.X, cohort.y, damages=damages, **options).table

    def far_away(function, items, n_jobs):
        return [pickle.loads(pickle.dumps(function))(item) for item in items]

    here = table()
    monkeypatch.setattr(measuring, "run_all", far_away)
    monkeypatch.setattr(measuring, "_LARGE", 100)
    pd.testing.assert_frame_equal(table(), here)


def test_weights_count(cohort, truth, value):
    weight = np.random.default_rng(0).exponential(size=600)
    table = stress_test(truth, cohort.X, cohort.y, damages=[], sample_weight=weight).table
    wanted = metrics.roc_auc_score(cohort.y, truth(cohort.X), sample_weight=weight)
    assert value(table, metric="auroc") == pytest.approx(wanted)


def test_threads_and_small_calls_change_nothing(cohort, truth, monkeypatch):
    def table(**more):
        damages = ["high-values=0.3", "each-column"]
        return stress_test(truth, cohort.X, cohort.y, damages=damages, resamples=20, **more).table

    usual = table(n_jobs=1)
    monkeypatch.setattr(bench, "ROWS_PER_CALL", 250)
    pd.testing.assert_frame_equal(table(n_jobs=3), usual)


def test_regression(value):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = X @ [3, 1, 0] + rng.normal(size=200)
    line = LinearRegression().fit(X, y)
    table = stress_test(line, X, y, damages="device=0.5@x0", resamples=20).table
    moved = line.predict(X + np.array([0.5 * X[:, 0].std(), 0, 0]))
    for metric, score in (("rmse", metrics.root_mean_squared_error), ("r2", metrics.r2_score)):
        assert value(table, level=0.5, metric=metric) == pytest.approx(score(y, moved))


def test_a_wide_table_is_screened_for_the_columns_that_matter(monkeypatch):
    monkeypatch.setattr(run, "WIDE", 5)
    monkeypatch.setattr(run, "SCREENED", 2)
    X = np.random.default_rng(0).normal(size=(60, 8))

    def model(X):
        return np.nansum(X[:, [3, 6]], axis=1)

    result = stress_test(model, X, model(X), resamples=0, smallest=False, subsets_per_size=0)
    assert set(result.importance.input) == {"x3", "x6"}
    assert "only the 2" in result.study.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 30}, "between 0 and 1"),
        ({"subsets": {"rural": ["creatinine"]}}, "'creatinine', which is not an input"),
        ({"costs": {"a": -1}}, "from 0 up"),
        ({"subgroups": "hospital"}, "not a column"),
        ({"groups": [1, 2]}, "shape"),
        ({"event": "maybe"}, "not one of the classes"),
        ({"reference_y": [0, 1]}, "none were given"),
        ({"damages": ["rust"]}, "no damage 'rust'"),
        ({"damages": [0.2]}, "not a damage"),
        ({"damages": ["random-cells=20"]}, "from 0 to 1"),
        ({"smallest": ["rsik"]}, "smallest names 'rsik', but there is no such model. The models"),
    ],
)
def test_bad_arguments_are_named(cohort, truth, options, message):
    with pytest.raises(InputError, match=message):
        stress_test(truth, cohort.X, cohort.y, **options)
