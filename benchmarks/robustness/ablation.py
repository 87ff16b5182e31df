"""Take one part out of the default at a time: ``python -m benchmarks.robustness.ablation DATA``.

It runs on splits which no other published figure uses.
"""

import sys
import time
import warnings
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from unittest import mock

import pandas as pd

from benchmarks.catalog import load
from benchmarks.publish import publish
from benchmarks.robustness import suite
from steadfit import RobustClassifier, damage
from steadfit.robust import base, effort, rehearsal

SPLITS = (200, 201, 202)


def setting(**changes):
    return mock.patch.dict(effort.EFFORTS, default=replace(effort.EFFORTS["default"], **changes))


def rehearsing(keep):
    def mix(*arguments):
        whole = rehearsal.rehearsal(*arguments)
        pairs = zip(whole.parts, whole.weights, strict=True)
        return damage.Mix(whole.parts, [weight * keep(part) for part, weight in pairs])

    return mock.patch.object(base, "rehearsal", mix)


def main(data):
    warnings.simplefilter("ignore")
    variants = {
        "nothing": nullcontext(),
        "rehearsal": rehearsing(lambda part: isinstance(part, damage.Clean)),
        "rehearsal of tails": rehearsing(lambda part: not isinstance(part, damage.Tail)),
        "the network": setting(steps=0),
        "its restoring loss": setting(restoring=0),
        "its thresholds from trees": setting(cuts=0),
        "soft labels": setting(teaching=0),
    }
    tasks = []
    for name, seed in product(suite.TABLES["suite"].split(), SPLITS):
        train, test = load(data, name).split(seed, 3000, 1500)
        tasks.append((train, test, suite.conditions(train, test, seed)))
    RobustClassifier().fit(train.X[:50], train.y[:50])
    rows = []
    for name, change in variants.items():
        scores, seconds = [], 0.0
        for train, test, conditions in tasks:
            start = time.process_time()
            with change:
                model = RobustClassifier(n_jobs=1).fit(train.X, train.y)
            seconds += time.process_time() - start
            scores += [
                {"family": c.family} | suite.measure(train, test, model.predict_proba(c.X))
                for c in conditions
            ]
        skill = pd.DataFrame(scores).groupby("family").skill.mean()[suite.FAMILIES]
        mean = {"left out": name, "skill: all": skill.mean()}
        rows.append({**mean, **skill, "fit, CPU s": seconds / len(tasks)})
        print(rows[-1], flush=True)
    publish("ablation", pd.DataFrame(rows), 2)


if __name__ == "__main__":
    main(sys.argv[1])
