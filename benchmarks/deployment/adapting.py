"""Adapting to simulated sites: ``python -m benchmarks.deployment.adapting DATA``.

Half of the test rows describe the site, without their labels, and the other half are scored.
"""

import sys
import warnings

import numpy as np
import pandas as pd

from benchmarks.deployment.shared import default_fit, suite_splits
from benchmarks.publish import publish
from benchmarks.robustness import suite
from steadfit import RobustClassifier, damage


def sites(train):
    numeric = [name for name in suite.best_columns(train) if train.X[name].dtype != "category"]
    return {
        "like the training site": damage.Clean(),
        "loses the top 40% of every numeric column": damage.Tail(0.4),
        "loses the top 40% of the three best numeric columns": damage.Tail(
            0.4, "high", numeric[:3]
        ),
    }


def false_alarms(train, test):
    """Count columns said to lose values by size, at a healthier site that loses 40% at random."""
    risk = pd.Series(default_fit(train).predict_proba(test.X)[:, 1]).rank(pct=True)
    healthier = test.X[np.random.default_rng(0).random(len(risk)) > 0.9 * risk]
    rows = suite.damaged(damage.RandomCells(0.4), train.X, healthier)
    reference = suite.as_cells(train.X)
    learnt = damage.LikeSite(suite.as_cells(rows)).fit(reference)
    return len(learnt.curves_), reference.numeric.sum()


def main(data):
    warnings.simplefilter("ignore")
    rows, alarms = [], []
    for train, test in suite_splits(data):
        alarms.append(false_alarms(train, test))
        for site, loss in sites(train).items():
            there = test.take(np.arange(len(test.y)))
            there.X = suite.damaged(loss, train.X, test.X)
            unlabelled, scored = there.take(slice(0, None, 2)), there.take(slice(1, None, 2))
            adapted = RobustClassifier(rehearse=damage.LikeSite(unlabelled.X))
            models = {"unadapted": default_fit(train), "adapted": adapted.fit(train.X, train.y)}
            models["told the true loss"] = RobustClassifier(rehearse=loss).fit(train.X, train.y)
            skills = {
                name: suite.measure(train, scored, model.predict_proba(scored.X))["skill"]
                for name, model in models.items()
            }
            rows.append({"site": site} | skills)
            print(train.name, rows[-1], flush=True)
    table = pd.DataFrame(rows).groupby("site", sort=False).mean().reset_index()
    table.insert(3, "gain", table.adapted - table.unadapted)
    publish("adapting", table, 1)
    wrong, columns = np.sum(alarms, axis=0)
    publish("case-mix", f"Loss was put down to the value in {wrong} of {columns} numeric columns.")


if __name__ == "__main__":
    main(sys.argv[1])
