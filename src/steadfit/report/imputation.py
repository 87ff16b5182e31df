"""The page that shows what an imputer filled, and how well it can."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from steadfit.learn.imputing import TableImputer
from steadfit.report import page
from steadfit.report.charts import Chart, Panel, Series
from steadfit.report.page import Finding
from steadfit.report.words import count, listed, number, percent, printable
from steadfit.table import Column, as_frame, category_key, collecting

SAMPLED_CELLS = 400_000
_FEWEST_SHOWN = 10
_MOST_PANELS, _MOST_LEVELS = 36, 8
WEAK = 0.05
_KINDS = ("Observed", "Filled (best guess)", "Filled (one random draw)")


@dataclass
class Overview:
    """A table's size, each modelled column's number of gaps, and a random sample of its rows."""

    rows: int
    gaps: np.ndarray
    sample: pd.DataFrame

    @classmethod
    def of(cls, imputer: TableImputer, batches: Iterable[pd.DataFrame]) -> Overview:
        """Go through a table in bounded memory."""
        most = min(max(SAMPLED_CELLS // len(imputer.schema_.names), 500), 20_000)
        rng, lots = np.random.default_rng(0), np.zeros(0)
        rows, gaps, kept = 0, np.zeros(len(imputer.scores_), dtype=int), list[pd.DataFrame]()
        for frame in batches:
            rows, gaps = rows + len(frame), gaps + imputer.filled_cells(frame).to_numpy().sum(0)
            lots = np.concatenate([lots, rng.random(len(frame))])
            lowest = np.sort(np.argsort(lots)[:most])
            lots, kept = lots[lowest], [pd.concat([*kept, frame]).iloc[lowest]]
        return cls(rows, gaps, kept[0])


def imputation_report(
    imputer: TableImputer, X: Any, path: str | os.PathLike[str] | None = None
) -> str:
    """Return one HTML page on how a fitted imputer fills ``X``, and write it if given a path.

    It sets observed against filled distributions, and lists the scores on hidden cells.
    """
    with collecting():
        seen = X if isinstance(X, Overview) else Overview.of(imputer, [as_frame(X)])
        drawn = imputer.sample(seen.sample, 1)[0]
        tables = (seen.sample, imputer.transform(seen.sample), drawn)
        values = np.array([imputer._cells(table).values for table in tables])
    scores = imputer.scores_.assign(gaps=seen.gaps)
    pairs = [(scores.index[a], scores.index[b]) for a, b in imputer.pairs_]
    order = np.argsort(-seen.gaps, kind="stable")
    columns = imputer._columns
    panels = [panel for j in order[:200] if (panel := _panel(columns[j], values[:, :, j]))]
    caption = "Observed and filled values of each column with gaps"
    if len(panels) > _MOST_PANELS:
        caption = f"Observed and filled values of the {_MOST_PANELS} columns with most gaps"
    return page.render(
        "imputation.html",
        path,
        method=type(imputer).__name__,
        seen=seen,
        width=len(scores),
        findings=_findings(imputer, scores, seen.rows),
        scores=_score_table(scores.iloc[order], seen.rows),
        corrections=_correction_table(pairs, scores, values[0], columns),
        chart=Chart(caption, panels[:_MOST_PANELS]),
    )


def _findings(imputer: TableImputer, scores: pd.DataFrame, rows: int) -> list[Finding]:
    gapped, total = scores[scores.gaps > 0], int(scores.gaps.sum())
    findings = [
        Finding(
            f"{count(total, 'cell')} filled, in {count(len(gapped), 'column')}.",
            f"That is {percent(total / max(rows * len(scores), 1))} of the modelled cells. "
            "Observed cells are unchanged.",
        )
    ]
    if len(good := gapped[gapped.skill >= 0.5].sort_values("skill", ascending=False)):
        detail = "Fills have at most half the error of a plain guess in"
        headline = f"{count(len(good), 'column')} can be filled well."
        findings.append(Finding(headline, f"{detail} {listed(good.index)}."))
    if len(weak := gapped[gapped.skill < WEAK].sort_values("gaps", ascending=False)):
        headline = f"The rest of a row says little about {count(len(weak), 'column')}."
        detail = (
            f"Fills in {listed(weak.index)} are hardly better than the mean or the commonest "
            "level. Do not read them as measurements; for an analysis, use several random draws."
        )
        findings.append(Finding(headline, detail, True))
    if len(unscored := gapped[gapped.error.isna()]):
        detail = f"There are too few known values in {listed(unscored.index)}."
        findings.append(
            Finding(f"{count(len(unscored), 'column')} could not be scored.", detail, True)
        )
    empty = [column.name for column in imputer.schema_.columns if column.empty]
    if untouched := [*empty, *imputer.schema_.left_out]:
        detail = f"Identifiers, free text and empty columns are not modelled: {listed(untouched)}."
        findings.append(Finding(f"{count(len(untouched), 'column')} left as given.", detail))
    return findings


def _error(value: float, measure: str) -> str:
    return number(value, None) if measure == "RMSE" else percent(value, 1)


def _score_table(scores: pd.DataFrame, rows: int) -> page.Table:
    lines = [
        [
            str(name),
            row.measure,
            page.Cell(f"{row.gaps:,}", percent(row.gaps / max(rows, 1))),
            f"{row.hidden:,}",
            _error(row.error, row.measure),
            _error(row.baseline, row.measure),
            page.Cell(percent(max(row.skill, 0)), bar=float(np.nan_to_num(row.skill).clip(0, 1))),
            percent(row.coverage),
        ]
        for name, row in scores.iterrows()
    ]
    heads = ["Column", "Measure", "Filled", "Hidden", "Error", "Plain guess", "Error saved"]
    return page.Table(
        "Error on known cells that were hidden from the fit",
        [*heads, "Within 1.96 SD"],
        lines,
        labels=2,
        shown=25,
        footnote="The plain guess is the column's mean or commonest level. RMSE is in the column's "
        "own unit, and in days for a date. About 95% of true values should lie within 1.96 SD.",
    )


def _correction_table(
    pairs: list[tuple[str, str]], scores: pd.DataFrame, values: np.ndarray, columns: list[Column]
) -> page.Table:
    lines = []
    for recorded, exact in pairs:
        a, b = (scores.index.get_loc(name) for name in (recorded, exact))
        both, score, before = values[:, [a, b]], scores.loc[exact], np.nan
        both = both[~np.isnan(both).any(1)]
        if len(both) >= _FEWEST_SHOWN and columns[a].categories and columns[b].categories:
            # Spellings of one level, such as Yes and yes, agree.
            said, right = (np.array([*map(category_key, columns[j].categories)]) for j in (a, b))
            before = np.mean(said[both[:, 0].astype(int)] != right[both[:, 1].astype(int)])
        elif len(both) >= _FEWEST_SHOWN and not (columns[a].categories or columns[b].categories):
            before = np.sqrt(np.mean(np.diff(both) ** 2))
        errors = (_error(value, score.measure) for value in (before, score.error))
        lines.append([recorded, exact, score.measure, *errors])
    heads = ["Recorded", "Accurate", "Measure", "As recorded", "Corrected"]
    note = "On validated rows; each corrected value was predicted without its own accurate value."
    return page.Table("Error against the accurate value", heads, lines, labels=3, footnote=note)


def _panel(column: Column, values: np.ndarray) -> Panel | None:
    """Compare a column as given, as filled and as drawn: ``values`` is (3, rows)."""
    gaps = np.isnan(values[0]) & ~np.isnan(values[1])
    groups = [values[0][~np.isnan(values[0])], values[1][gaps], values[2][gaps]]
    if gaps.sum() < _FEWEST_SHOWN:
        return None
    shown = [(k, group) for k, group in enumerate(groups) if len(group) >= _FEWEST_SHOWN]
    title = printable(column.name, 32)
    if size := len(column.categories):
        shares = {k: np.bincount(g.astype(int), minlength=size) / len(g) for k, g in shown}
        top = np.argsort(-np.sum(list(shares.values()), axis=0), kind="stable")[:_MOST_LEVELS]
        series = [
            Series(_KINDS[k], np.arange(len(top)), s[top], style=k) for k, s in shares.items()
        ]
        names = [printable(column.categories[level], 18) for level in top]
        return Panel(title, series, y_label="Share", y_scale="percent", rows=names)
    # The schema's coarse quantiles bound the axis, so that the page shows no extreme value.
    low, high = column.quantiles[0], column.quantiles[-1]
    low, high = (low, high) if high > low else column.span
    if high <= low:
        return None
    step = (high - low) / np.clip(0.7 * np.sqrt(min(len(g) for _, g in shown)), 5, 20).round()
    step = np.ceil(step) if column.whole else step
    centres = low + step * np.arange(round((high - low) / step) + 1)
    dated = column.kind == "date"
    series = []
    for k, group in shown:
        bins = np.floor((group - low) / step + 0.5).clip(0, len(centres) - 1).astype(int)
        share = np.bincount(bins, minlength=len(centres)) / len(group)
        series.append(
            Series(_KINDS[k], 1970 + centres / 365.25 if dated else centres, share, style=k)
        )
    return Panel(title, series, "Year" * dated, "Share", y_scale="percent")
