"""The thresholds that the plain trees gain most from, for the network to start with."""

import numpy as np
import pandas as pd

from steadfit.learn.trees import Trees

_NEAR = 0.2  # in normal scores


def find_cuts(folded: list[Trees], numeric: np.ndarray, most: int) -> dict[str, np.ndarray]:
    """Return each fold's numeric terms, (folds, cuts), and their thresholds, (folds, 1, cuts).

    A fold's own trees choose them, so that its held-out rows stay unseen.
    """
    found = [_strongest(trees, numeric).head(most) for trees in folded]
    count = min(map(len, found))
    return {
        "cut_term": np.array([cuts["term"][:count] for cuts in found], int),
        "cut_at": np.array([[cuts["at"][:count]] for cuts in found], np.float32),
    }


def _strongest(trees: Trees, numeric: np.ndarray) -> pd.DataFrame:
    """Pool the splits that lie near one another, and order them by their total gain."""
    column, at, gain = trees.splits()
    # A split that only parts gaps from values has an infinite threshold.
    kept = np.isin(column, numeric) & (np.abs(at) < 10)
    splits = pd.DataFrame({"term": np.searchsorted(numeric, column), "at": at, "gain": gain})[kept]
    pooled = splits.groupby(["term", (splits["at"] / _NEAR).round().rename("near")])
    cuts = pooled.agg({"at": "median", "gain": "sum"}).reset_index()
    return cuts.sort_values("gain", ascending=False, kind="stable")
