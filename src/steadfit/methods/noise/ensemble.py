"""Ensembles whose members differ by their noise."""

from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from steadfit.methods.arguments import COUNT
from steadfit.methods.noise.injector import NoiseInjector


def perturbed_ensemble(
    estimator: Any,
    injector: NoiseInjector | None = None,
    members: int = 10,
    n_jobs: int | None = None,
) -> BaseEstimator:
    """Return an unfitted average of copies of an estimator, each behind its own noise.

    Parameters
    ----------
    estimator : scikit-learn classifier with ``predict_proba``, or regressor
    injector : NoiseInjector, optional
        Its ``random_state`` seeds the members. With noise on test rows too, each member also
        scores its own perturbed copy of them.
    members : int
    n_jobs : int, optional
    """
    from sklearn.ensemble import VotingClassifier, VotingRegressor

    COUNT.check("members", members)
    injector = injector or NoiseInjector()
    seeds = check_random_state(injector.random_state).randint(2**31, size=members).tolist()
    noises = [clone(injector).set_params(random_state=seed) for seed in seeds]
    pipelines = [
        (f"member{number}", Pipeline([("noise", noise), ("model", clone(estimator))]))
        for number, noise in enumerate(noises)
    ]
    if is_classifier(estimator):
        return VotingClassifier(pipelines, voting="soft", n_jobs=n_jobs)
    return VotingRegressor(pipelines, n_jobs=n_jobs)
