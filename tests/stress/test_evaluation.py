from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyRegressor
from sklearn.metrics import roc_auc_score

from steadfit import InputError
from steadfit.stress import evaluate, evaluation

quick = partial(evaluate, damages=[], resamples=0)


class Memory(ClassifierMixin, BaseEstimator):
    """Right about every patient that it has seen, and without a view on the others."""

    def fit(self, X, y, sample_weight=None, groups=None):
        assert len(sample_weight) == len(groups) == len(X)
        self.classes_, self.seen = np.unique(y), dict(zip(X["a"], y, strict=True))
        return self

    def predict_proba(self, X):
        risk = np.array([self.seen.get(a, 0.5) for a in X["a"]])
        return np.column_stack([1 - risk, risk])


@pytest.mark.parametrize(("fewest", "design"), [(10, "split"), (400, "cross-validation")])
def test_no_model_is_measured_on_a_patient_it_saw(cohort, value, monkeypatch, fewest, design):
    monkeypatch.setattr(evaluation, "FEWEST_HELD", fewest)
    monkeypatch.setattr(evaluation, "FEWEST_EVENTS", fewest)
    rows, stages = np.tile(np.arange(200), 2), []
    result = quick(
        Memory(),
        cohort.X.iloc[rows],
        cohort.y.iloc[rows],
        groups=rows,
        sample_weight=np.ones(400),
        sites=pd.Series(rows % 2, name="hospital"),
        peers=False,
        progress=lambda *news: stages.append(news),
    )
    assert value(result.table, metric="auroc") == 0.5
    assert (result.study.design, result.study.target) == (design, "died")
    assert result.study.rows == 2 * result.study.patients == (100 if design == "split" else 400)
    assert set(result.subgroups.variable) == {"hospital"}
    assert stages[-1][1] == stages[-1][2]


def test_the_peers_are_nearly_as_good_as_the_truth_and_the_imputer_uses_a_twin(
    cohort, truth, value
):
    test = (cohort.X, cohort.y)
    result = quick(cohort.unfitted(), cohort.train, cohort.train_y, test=test, damages="without=a")
    best = roc_auc_score(cohort.y, truth(cohort.X))
    assert list(result.models) == ["steadfit", "plain LightGBM", "impute then fit"]
    assert result.study.design == "test table"
    auroc = partial(value, result.table, metric="auroc")
    assert auroc(model="plain LightGBM", level=0) > best - 0.025
    assert auroc(model="impute then fit", level=1) > best - 0.015


def test_a_regression_is_cross_validated_with_its_subsets(cohort, value):
    X = cohort.X[:120]
    result = quick(DummyRegressor(), X, 3 * X.a + X.junk, subsets={"one": ["a"]}, peers=False)
    assert value(result.subsets, metric="r2") < 0
    assert value(result.subsets, "retrained", metric="r2") == pytest.approx(0.88, abs=0.06)


def test_a_test_table_may_not_share_patients(cohort):
    both = {"groups": np.arange(600), "test_groups": np.arange(590, 1190)}
    with pytest.raises(InputError, match="10 patients of the test table"):
        quick(Memory(), cohort.X, cohort.y, test=(cohort.X, cohort.y), **both)


def test_too_few_events_are_counted(cohort):
    with pytest.raises(InputError, match="one has 2"):
        quick(Memory(), cohort.X, np.arange(600) < 2)


def test_many_numbered_sites_are_measured_apart(cohort):
    sites = 100 + np.arange(len(cohort.X)) % 15
    test = {"test": (cohort.X, cohort.y), "test_sites": sites, "fitted": cohort.line}
    result = quick(cohort.line, cohort.train, cohort.train_y, peers=False, **test)
    assert list(result.subgroup_sizes.group) == [str(site) for site in range(100, 115)]
