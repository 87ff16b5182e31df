"""Run the robustness suite beside its peers: ``python -m benchmarks.robustness DATA``."""

import argparse
import time
import warnings
from functools import partial

import pandas as pd

from benchmarks.cache import cached, place
from benchmarks.catalog import load
from benchmarks.publish import publish
from benchmarks.robustness import peers, suite
from benchmarks.robustness.ours import Steadfit


def tabm(task, seed):
    from benchmarks.robustness.tabm_peer import TabM

    return TabM(task, seed)


PEERS = {
    "XGBoost": ("XGBoost, defaults", peers.XGBoost),
    "CatBoost": ("CatBoost, defaults", peers.CatBoost),
    "LightGBM": ("LightGBM, regularised, 4 folds", peers.LightGBM),
    "MeanThenFit": ("Mean fill, then LightGBM and linear", peers.MeanThenFit),
    "ImputeThenFit": ("IterativeImputer, then LightGBM and linear", peers.ImputeThenFit),
    "TabM": ("TabM, mean fill and flags", tabm),
}
EFFORTS = ("fast", "default", "thorough")


def fitted(make, train, seed):
    start = time.process_time()
    return make(train.task, seed).fit(train.X, train.y), time.process_time() - start


def scores(model, train, test, conditions):
    return [suite.measure(train, test, model.score(condition.X)) for condition in conditions]


def retrained(train, test, conditions, seed):
    """Return the skill of a model refitted on exactly the columns that each condition leaves."""

    def skill(lost):
        model = peers.Retrained(train.task, seed).fit(train.X.drop(columns=lost), train.y)
        return suite.measure(train, test, model.score(test.X.drop(columns=lost)))["skill"]

    return [skill(list(c.lost)) if c.lost else float("nan") for c in conditions]


def run_split(data, name, seed, models, most_train, most_test, fresh=()):
    """Return one row for each model and condition. ``models`` maps a cache key to a maker."""
    train, test = load(data, name).split(seed, most_train, most_test)
    conditions = suite.conditions(train, test, seed, unrehearsed=True)
    key = f"{name}-{seed}" + (f"-{most_train}" if most_train != 12_000 else "")
    ceiling = cached(f"scores/{key}-retrained", partial(retrained, train, test, conditions, seed))

    def measure(model, make):
        fit = partial(fitted, make, train, seed)
        found, seconds = cached(f"fits/{key}-{model}", fit) if model in PEERS else fit()
        return scores(found, train, test, conditions), seconds

    rows = []
    for model, make in models.items():
        results, seconds = cached(
            f"scores/{key}-{model}", partial(measure, model, make), fresh=model in fresh
        )
        shared = {"table": name, "split": seed, "model": model, "seconds": seconds}
        for condition, result, best in zip(conditions, results, ceiling, strict=True):
            avoidable = best - result["skill"]
            rows.append(shared | result | {"family": condition.family, "avoidable": avoidable})
    return rows


def summary(results, labels):
    """Average over levels, then splits and tables, with the five families weighted equally."""
    means = results.drop(columns="table").groupby(["model", "family"], sort=False).mean()
    skill, table = means.skill.unstack(), pd.DataFrame(index=list(results.model.unique()))
    table["skill: all"] = skill[suite.FAMILIES].mean(axis=1)
    table[suite.FAMILIES] = skill[suite.FAMILIES]
    if "auroc" in means:
        table["AUROC: all"] = means.auroc.unstack()[suite.FAMILIES].mean(axis=1)
    table["avoidable loss"] = means.avoidable.unstack()[["columns", "best"]].mean(axis=1)
    table["fit, CPU s"] = means.seconds.unstack()["clean"]
    other = skill.loc[table.index, suite.UNREHEARSED]
    return [part.rename(index=labels).rename_axis("model").reset_index() for part in (table, other)]


def by_table(results, labels):
    rows = results[results.family.isin(suite.FAMILIES)]
    means = rows.groupby(["table", "model", "family"], sort=False).skill.mean()
    skill = means.groupby(["table", "model"], sort=False).mean().unstack()
    clean = means.xs("clean", level="family").unstack()
    rivals = [model for model in skill if model in PEERS]
    table = {
        "steadfit": skill["default"],
        "best peer": skill[rivals].max(axis=1),
        "which": skill[rivals].idxmax(axis=1).map(lambda model: labels[model].split(",")[0]),
        "steadfit, clean": clean["default"],
        "best peer, clean": clean[rivals].max(axis=1),
    }
    return pd.DataFrame(table).loc[rows.table.unique()].reset_index()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--tables", choices=suite.TABLES, default="suite")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--rows", type=int, default=12_000, help="the most training rows")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--efforts", nargs="*", choices=EFFORTS, default=EFFORTS[:2])
    parser.add_argument("--reuse", action="store_true", help="take steadfit's cached scores too")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    models = {name: PEERS[name][1] for name in args.peers}
    models |= {effort: partial(Steadfit, effort=effort) for effort in args.efforts}
    labels = {name: label for name, (label, _) in PEERS.items()}
    labels |= {effort: f"**steadfit**, {effort}" for effort in EFFORTS}
    sizes, fresh, rows = (args.rows, args.rows // 3), () if args.reuse else EFFORTS, []
    for seed in range(args.splits):
        for name in suite.TABLES[args.tables].split():
            rows += run_split(args.data, name, seed, models, *sizes, fresh)
            print(f"split {seed}: {name}", flush=True)
    results, marker = pd.DataFrame(rows), f"robustness-{args.tables}"
    results.to_csv(place(marker).with_suffix(".csv"), index=False)
    main_table, other = summary(results, labels)
    publish(marker, main_table, 1)
    publish(f"{marker}-unrehearsed", other, 1)
    if args.peers and "default" in args.efforts:
        publish(f"{marker}-tables", by_table(results, labels), 1)


if __name__ == "__main__":
    main()
