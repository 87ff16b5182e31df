"""Why a row got its prediction, and what to measure next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from steadfit.learn.calibration import Recalibration
from steadfit.learn.parallel import blocks, run_all
from steadfit.robust.ensemble import Ensemble
from steadfit.table.cells import Cells

_DRAWS = 16
_CHANCES = (np.arange(_DRAWS) + 0.5) / _DRAWS


@dataclass(frozen=True)
class Explanation:
    """Explanations of one number for each row: a class's probability, or the predicted value.

    Attributes
    ----------
    prediction : ndarray of shape (rows,)
    baseline : ndarray of shape (rows,)
        The prediction if every input that the row has were unavailable.
    contributions : DataFrame, rows by inputs
        Each present input's Shapley value, NaN for a gap. They add up to the prediction less the
        baseline.
    measure_next : DataFrame, rows by panels and by the inputs outside them
        How far the prediction is expected to move (as an SD), depending on the result of that
        measurement; NaN where nothing is missing.
    explained : ndarray of shape (rows,), or None for a regression
        The class whose probability is explained: the event, or else the likeliest class.
    """

    prediction: np.ndarray
    baseline: np.ndarray
    contributions: pd.DataFrame
    measure_next: pd.DataFrame
    explained: np.ndarray | None


def explain(
    model: Ensemble,
    cells: Cells,
    tests: Mapping[str, list[int]],
    output: np.ndarray,
    finish: Recalibration | None,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return baselines, contributions and expected moves of each row's ``output`` column.

    ``finish`` is a recalibration to apply to the model's predictions, or None.
    """
    size = 1 + model.reader.chunk // len(cells.names)
    parts = [(cells.take(rows), output[rows]) for rows in blocks(len(cells), size)]
    done = run_all(partial(_explain_some, model, tests, finish), parts, n_jobs)
    baseline, contributions, moves = map(np.concatenate, zip(*done, strict=True))
    return baseline, contributions, moves


def _explain_some(
    model: Ensemble,
    tests: Mapping[str, list[int]],
    finish: Recalibration | None,
    part: tuple[Cells, np.ndarray],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cells, output = part
    values, doubt = model.reader.scored(cells)

    def predict(values: np.ndarray, doubt: np.ndarray, rows: np.ndarray) -> np.ndarray:
        prediction = model.score(model.reader.complete(values, doubt))
        prediction = prediction if finish is None else finish.apply(prediction)
        return np.asarray(prediction[np.arange(len(rows)), output[rows]])

    # The model was trained to be right for any subset of inputs, so it prices every coalition.
    present, (count, width) = ~np.isnan(values), values.shape
    everyone = np.arange(count)
    baseline = predict(np.full(values.shape, np.nan), np.where(present, 1, doubt), everyone)
    contributions, orders = np.zeros(values.shape), _orders(width)
    for order in orders:
        rows, step = np.nonzero(present[:, order])
        withheld = present[rows] & (np.argsort(order) > step[:, None])
        shown = np.where(withheld, np.nan, values[rows]), np.where(withheld, 1, doubt[rows])
        after = predict(*shown, rows)
        before = np.where(np.diff(rows, prepend=-1) > 0, baseline[rows], np.roll(after, 1))
        contributions[rows, order[step]] += (after - before) / len(orders)

    member = np.zeros((len(tests), width), bool)
    for number, columns in enumerate(tests.values()):
        member[number, columns] = True
    rows, test = np.nonzero(~present @ member.T)
    measured, results = member[test] & ~present[rows], []
    # The other gaps count as unavailable, or a result would also change what they seem to say.
    unknown = np.where(present, doubt, 1)[rows]
    for guess in _plausible(model, values, doubt):
        shown = np.where(measured, guess[rows], values[rows]), np.where(measured, 0, unknown)
        results.append(predict(*shown, rows))
    moves = np.full((count, len(tests)), np.nan)
    moves[rows, test] = np.std(results, axis=0)
    return baseline, np.where(present, contributions, np.nan), moves


def _orders(width: int) -> list[np.ndarray]:
    """Return orders in which to reveal the inputs, in mirrored pairs; the same for every row."""
    rng = np.random.default_rng(0)
    drawn = [rng.permutation(width) for _ in range(int(np.clip(120 // width, 1, 8)))]
    return [*drawn, *(order[::-1] for order in drawn)]


def _plausible(model: Ensemble, values: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """Return evenly spread results for every cell, given its row: (draws, rows, columns)."""
    reader, gaussian = model.reader, model.reader.gaussian
    terms = reader.terms(values, doubt)
    mean, sd = gaussian.condition(*terms), np.sqrt(gaussian.variance(*terms))
    # Ordering each column's quantiles as in a joint sample keeps related columns moving together.
    rng = np.random.default_rng(0)
    joint = rng.normal(size=(_DRAWS, gaussian.loadings.shape[1])) @ gaussian.loadings.T
    joint += rng.normal(size=joint.shape) * np.sqrt(gaussian.unique)
    chances = _CHANCES[joint.argsort(axis=0).argsort(axis=0)][:, None]  # (draws, 1, terms)
    guesses, count = np.zeros((_DRAWS, *values.shape)), len(reader.numeric)
    # Tails heavier than the Gaussian's, since a test is worth most when its result is a surprise.
    scores = (mean + sd * stdtrit(3, chances))[..., :count, None]
    nearest = np.abs(scores - reader.scores.scores).argmin(axis=-1)
    guesses[..., reader.numeric] = reader.scores.scores[np.arange(count), nearest]
    for j in np.flatnonzero(reader.levels):
        own = np.flatnonzero(reader.owner == j)
        shares, codes = np.clip(mean[:, own] / 2 + reader.share[own], 0.01, 0.99), reader.code[own]
        if reader.levels[j] == 2:
            shares, codes = np.hstack([shares, 1 - shares]), np.r_[codes, 1 - codes]
        ends = shares.cumsum(axis=1) / shares.sum(axis=1, keepdims=True)
        guesses[..., j] = codes[(ends < chances[..., own[:1]]).sum(axis=-1)]
    return guesses
