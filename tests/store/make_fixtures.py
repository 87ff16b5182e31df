"""Write a model file of the current format, with its outputs, for each estimator that is named.

Run ``python tests/store/make_fixtures.py NAME`` for a new estimator, or one whose stored form has
changed. The files stand for those that users already hold, so none is ever written again.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from steadfit import damage, load, save
from steadfit.store.file import FORMAT_VERSION
from steadfit.store.registry import find

FOLDER = Path(__file__).parent / "version1"
PANELS = {"blood": ["lab"], "history": ["smoker"]}
NETWORK = {"hidden": (8,), "epochs": 2}
SETTINGS = {
    "DFCNClassifier": NETWORK,
    "DFCNRegressor": NETWORK,
    "HTreeVAE": {"accurate": {"age": "age_checked"}, "width": 8, "members": 1, "epochs": 2},
    "ImageScorer": {"size": 8},
    "MFCLClassifier": NETWORK | {"members": 1, "error_sd": {"age": "age_sd"}},
    "MFCLImputer": NETWORK | {"members": 1},
    "MFCLRegressor": NETWORK | {"members": 1},
    "MaskClassifier": {"panels": PANELS, "params": {"num_iterations": 5}},
    "MaskRegressor": {"panels": PANELS, "params": {"num_iterations": 5}},
    "NoiseInjector": {},
    "RobustClassifier": {
        "panels": PANELS,
        "error_sd": {"age": "age_sd"},
        "grades": {"lab": "unit"},
    },
    "RobustImputer": {"accurate": {"age": "age_checked"}},
    "RobustRegressor": {"effort": "fast"},
}


def table(rows, seed):
    """Return simulated inputs of every kind, with gaps, and an outcome."""
    rng = np.random.default_rng(seed)
    age, lab = rng.normal(60, 10, rows).round(), rng.lognormal(size=rows).round(2)
    X = pd.DataFrame(
        {
            "age": age,
            "age_sd": rng.choice([0.0, 5.0], rows),
            "age_checked": np.where(rng.random(rows) < 0.5, age + rng.normal(size=rows), np.nan),
            "lab": np.where(rng.random(rows) < 0.3, np.nan, lab),
            "unit": rng.choice(["icu", "ward", "clinic", None], rows),
            "smoker": pd.array(rng.choice([True, False, None], rows), "boolean"),
            "admitted": np.datetime64("2020-01-01") + rng.integers(0, 900, rows),
        }
    )
    return X, (age - 60) / 10 + np.log(lab) + rng.normal(size=rows)


def images(rows, seed, folder):
    """Write noisy squares, some with a bright corner; return their names and which those are."""
    from PIL import Image

    rng = np.random.default_rng(seed)
    marked, pixels = np.arange(rows) % 2, rng.integers(0, 150, (rows, 4, 4), dtype=np.uint8)
    pixels[marked == 1, :2, :2] += 100
    for number, square in enumerate(pixels):
        Image.fromarray(square).save(Path(folder) / f"{number}.png")
    return pd.DataFrame({"image": [f"{number}.png" for number in range(rows)]}), marked


def opened(name, folder=FOLDER):
    """Load a stored file. The image scorer's backbone is plain pixels, to do without timm."""
    model = load(folder / f"{name}.steadfit")
    if name == "ImageScorer":
        import torch

        model.set_params(backbone=torch.nn.Flatten(), folder=FOLDER)
    return model


def fitted(name):
    """Fit one estimator, small enough to keep in the repository."""
    model = find(name)(**SETTINGS[name])
    if name == "ImageScorer":
        import torch

        with tempfile.TemporaryDirectory() as folder:
            model.set_params(backbone=torch.nn.Flatten(), folder=folder).fit(*images(40, 0, folder))
        return model.set_params(backbone=None, folder=None)
    X, y = table(150, 0)
    if name == "RobustRegressor":
        model.set_params(rehearse=damage.LikeSite(X.drop(columns="lab")) + damage.Noise(0.5))
    model.fit(X, np.where(y > 0, "yes", "no") if name.endswith("Classifier") else y)
    return model.recalibrate(X, y + 1) if name == "RobustRegressor" else model


def outputs(model, X):
    """Return all that a model says about some rows, as one frame."""
    calls = ["predict_proba", "predict", "predict_set", "predict_interval", "transform"]
    parts = {call: pd.DataFrame(getattr(model, call)(X)) for call in calls if hasattr(model, call)}
    if hasattr(model, "explain"):
        parts["explain"] = model.explain(X).contributions
    frame = pd.concat(parts, axis=1)
    return frame.set_axis([f"{call} {column}" for call, column in frame.columns], axis=1)


def new_rows(name):
    """Return the stored rows that every version must score alike."""
    if name == "ImageScorer":
        return pd.DataFrame({"image": ["0.png", None, "1.png"]})
    return pd.read_parquet(FOLDER / "rows.parquet")


if __name__ == "__main__":
    folder = FOLDER.with_name(f"version{FORMAT_VERSION}")
    folder.mkdir(exist_ok=True)
    for name in sys.argv[1:]:
        if (path := folder / f"{name}.steadfit").exists():
            sys.exit(f"{path} exists already.")
        save(model := fitted(name), path)
        expected = outputs(opened(name, folder), new_rows(name))
        if name != "ImageScorer":
            pd.testing.assert_frame_equal(outputs(model, new_rows(name)), expected)
        expected.to_parquet(path.with_suffix(".parquet"))
        print(f"{path.name}: {path.stat().st_size / 1024:.0f} KiB")
