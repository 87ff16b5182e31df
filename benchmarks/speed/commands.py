"""The command line, from start to exit: python -m benchmarks.speed.commands DATA [--rows 10000000]

The peer is the usual script: read the whole file with pandas, apply a pickled pipeline of
IterativeImputer and LightGBM, and write the risks.
"""

import argparse
import pickle
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import catalog
from benchmarks.publish import publish
from benchmarks.timing import command
from steadfit import RobustClassifier, save
from steadfit.table import write_batches

PEER = """
import pickle, sys
import pandas as pd
model, columns = pickle.load(open(sys.argv[1], "rb"))
csv = sys.argv[2].endswith(".csv")
rows = pd.read_csv(sys.argv[2]) if csv else pd.read_parquet(sys.argv[2])
out = rows[["patient"]].assign(probability=model.predict_proba(rows[columns])[:, 1])
out.to_csv(sys.argv[3], index=False) if csv else out.to_parquet(sys.argv[3])
"""


def pipeline():
    """Return the peer, unfitted."""
    from lightgbm import LGBMClassifier
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer
    from sklearn.pipeline import make_pipeline

    return make_pipeline(IterativeImputer(random_state=0), LGBMClassifier(verbose=-1))


def models(data, folder, effort="default"):
    """Fit both models to physionet2012; return held-out rows, and each model with its file."""
    train, test = catalog.load(data, "physionet2012").split(0)
    numbers = train.X.select_dtypes("number").columns.tolist()
    ours = RobustClassifier(effort=effort).fit(train.X[numbers], train.y)
    ours.id_columns_ = ["patient"]
    save(ours, folder / "ours.steadfit")
    peer = pipeline()
    (folder / "peer.pickle").write_bytes(
        pickle.dumps((peer.fit(train.X[numbers], train.y), numbers))
    )
    files = {"steadfit": (ours, folder / "ours.steadfit"), "peer": (peer, folder / "peer.pickle")}
    return test.X[numbers], files


def write_rows(X, count, path):
    """Write ``count`` rows, drawn from ``X`` with replacement."""
    rng = np.random.default_rng(0)
    spans = (np.arange(at, min(at + 100_000, count)) for at in range(0, count, 100_000))
    write_batches((X.iloc[rng.choice(len(X), len(n))].assign(patient=n) for n in spans), path)


def other_jobs(data, folder):
    """Yield the name and arguments of each command that has no peer, on physionet2012."""
    train, test = catalog.load(data, "physionet2012").split(0)
    own, new, few, model = (folder / name for name in ("own.csv", "new.csv", "few.csv", "model"))
    train.X.assign(death=train.y).to_csv(own, index=False)
    test.X.assign(death=test.y).to_csv(new, index=False)
    test.X[:500].to_csv(few, index=False)
    fit = ["fit", own, "--target", "death", "--out", model]
    report = ["--test", new, "--report", folder / "report.html"]
    yield f"fit {len(train.y):,} rows", fit
    yield f"the same, with a report on {len(test.y):,} more", fit + report
    yield f"check {len(test.y):,} rows", ["check", model, new]
    yield (
        f"recalibrate on {len(test.y):,} rows",
        ["recalibrate", model, new, "--out", folder / "there"],
    )
    yield (
        "predict 500 rows with sets and explanations",
        ["predict", model, few, "--level", 0.9, "--explain"],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--rows", type=int, help="time only this many rows, without the peer")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    ours, results = [sys.executable, "-m", "steadfit"], []

    def time(job, own, peer=None):
        row = dict(zip(("steadfit, s", "steadfit, MB"), command(own), strict=True))
        if peer:
            row |= dict(zip(("peer, s", "peer, MB"), command(peer), strict=True))
        results.append({"job": job, **row})

    with tempfile.TemporaryDirectory() as name:
        effort = "fast" if arguments.rows else "default"
        X, fitted = models(arguments.data, folder := Path(name), effort)
        if arguments.rows:
            cases = [(arguments.rows, "csv")]
        else:
            time("`steadfit --help`", [*ours, "--help"])
            cases = [(100, "csv"), (200_000, "csv"), (1_000_000, "parquet")]
        for count, suffix in cases:
            write_rows(X, count, rows := folder / f"rows.{suffix}")
            out = folder / f"out.{suffix}"
            peer = [sys.executable, "-c", PEER, fitted["peer"][1], rows, out]
            time(
                f"predict {count:,} rows, {suffix}",
                [*ours, "predict", fitted["steadfit"][1], rows, "--out", out],
                peer if count <= 200_000 and not arguments.rows else None,
            )
            rows.unlink()
        for job, words in () if arguments.rows else other_jobs(arguments.data, folder):
            time(job, [*ours, *words])
    publish(
        "speed-commands-large" if arguments.rows else "speed-commands", pd.DataFrame(results), 1
    )


if __name__ == "__main__":
    main()
