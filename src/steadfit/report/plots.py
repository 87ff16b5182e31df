"""The figures of a stress test."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from steadfit.errors import InputError
from steadfit.report.charts import Chart, Panel, Series, on_one_scale
from steadfit.report.conditions import Condition, wording
from steadfit.report.reading import Measured, Reading
from steadfit.report.words import capital, count, percent
from steadfit.stats.names import METRICS
from steadfit.stress.result import CLEAN, StressResult

MOST_BANDS = 3  # with more models than this, only the first has a band
MOST_ROWS = 20
_RATIOS = ("log_loss", "observed_over_expected", "calibration_slope", "rmse", "mae")
_ALONG = {
    "binary": ("auroc", "auprc", "log_loss", "observed_over_expected"),
    "multiclass": ("auroc", "auprc", "log_loss", "calibration_slope"),
    "regression": ("r2", "rmse", "mae", "bias"),
}


def figures(result: StressResult, folder: str | os.PathLike[str] | None = None) -> dict[str, Any]:
    """Return the matplotlib figures by name; write each as PDF and SVG if given a folder."""
    from steadfit.report.drawing import draw, save

    drawn = {name: draw(chart) for name, chart in charts(Reading(result)).items()}
    if folder is not None:
        if Path(folder).is_file():
            raise InputError(f"{folder} is a file. Give a folder for the figures.")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, figure in drawn.items():
            for suffix in ("pdf", "svg"):
                save(figure, Path(folder) / f"{name}.{suffix}")
    return drawn


def charts(reading: Reading) -> dict[str, Chart]:
    """Return the charts that the result has data for."""
    made = {
        "degradation": _degradation(reading),
        "importance": _importance(reading),
        "available_inputs": _available_inputs(reading),
        "curves": _curves(reading),
        "subgroups": _subgroups(reading),
        "coverage": _coverage(reading),
    }
    return {name: chart for name, chart in made.items() if chart.panels}


def _series(reading: Reading, model: str, x: Any, measured: Any) -> Series:
    style = reading.models.index(model)
    value, low, high = np.asarray(measured, float).reshape(-1, 3).T
    if style and len(reading.models) > MOST_BANDS:
        return Series(model, x, value, style=style)
    return Series(model, x, value, low, high, style)


def _along(damage: str, title: str, series: list[Series], **settings: Any) -> Panel:
    words = wording(damage)
    scale = "whole" if damage == "strongest columns" else "percent" * words.share
    first, last = min(series[0].x), max(series[0].x)
    span = (first - (last - first) / 20, last + (last - first) / 20) if last > first else None
    return Panel(title, series, words.axis, x_scale=scale, x_range=span, **settings)


def _degradation(reading: Reading) -> Chart:
    columns = []
    for metric in (name for name in _ALONG[reading.study.task] if name in reading.metrics):
        rule, arrow = METRICS[metric].ideal, {"higher": " ↑", "lower": " ↓", None: ""}
        if metric == "log_loss":
            loss, skill = (reading.value(m, reading.clean).value for m in (metric, "skill"))
            rule = loss / (1 - skill / 100) if skill < 100 else None
        panels = []
        for damage, levels in reading.sweeps.items():
            x = [c.position(damage) for c in levels]
            series = [
                _series(reading, model, x, [reading.value(metric, c, model) for c in levels])
                for model in reading.models
            ]
            title = METRICS[metric].label + arrow[METRICS[metric].better]
            panels.append(_along(damage, title, series, rule=rule))
        columns.append(on_one_scale(panels, metric in _RATIOS))
    guides = "no bias" if reading.regression else "perfect calibration, and no skill (log-loss)"
    return Chart(
        f"Performance along each damage, with {reading.confidence} bands. Each curve includes the "
        f"data as recorded. Arrows point the better way, and grey lines mark {guides}. Rows "
        "share their scales unless marked. An SD is the input's own standard deviation.",
        [panel for row in zip(*columns, strict=True) for panel in row],
        columns=max(2, len(columns)),
        headings=[wording(damage).heading for damage in reading.sweeps],
    )


def _forest(
    reading: Reading, rows: Sequence[str], found: dict[str, list], **settings: Any
) -> Panel:
    series = [_series(reading, model, range(len(rows)), values) for model, values in found.items()]
    return Panel(series=series, rows=rows, **settings)


def _importance(reading: Reading) -> Chart:
    frame, panels = reading.result.importance, []
    lost = {(r.model, r.kind, r.input): Measured(r.lost, r.low, r.high) for r in frame.itertuples()}
    for kind, title in (("column", "Without one input"), ("panel", "Without one panel")):
        ranked = reading.own(frame).query(f"kind == {kind!r}").sort_values("lost", ascending=False)
        if names := list(ranked["input"][:MOST_ROWS]):
            found = {m: [lost.get((m, kind, n), Measured()) for n in names] for m in reading.models}
            settings = {"title": title, "y_label": "Skill points lost", "rule": 0}
            panels.append(_forest(reading, names, found, **settings))
    return Chart(f"Skill lost without an input, with {reading.confidence} intervals.", panels, 2)


def _available_inputs(reading: Reading) -> Chart:
    frame = reading.result.by_inputs
    if frame.empty:
        return Chart("", [])
    label = METRICS[frame["metric"].iloc[0]].label
    models = list(frame.sort_values("inputs").groupby("model"))
    mean = [_series(reading, m, r["inputs"], r[["value", "low", "high"]]) for m, r in models]
    pooled = [Series(m, r["inputs"], r["pooled"], style=reading.models.index(m)) for m, r in models]
    panels = [
        Panel(title, series, "Inputs available", label, "whole")
        for title, series in (("Mean over subsets", mean), ("All subsets pooled", pooled))
    ]
    subsets = count(frame.groupby("model")["subsets"].sum().max(), "random subset")
    return Chart(
        f"{label} with only some inputs available, over {subsets}. Bands run from the 5th to the "
        "95th percentile of subsets: they show how much the choice of inputs matters, not sampling "
        "error. Pooling also asks that predictions from different subsets be comparable.",
        on_one_scale(panels),
        columns=2,
    )


def _at(frame: pd.DataFrame, condition: Condition) -> pd.DataFrame:
    return frame[(frame["damage"] == condition.damage) & (frame["level"] == condition.level)]


def _lines(reading: Reading, frame: pd.DataFrame, x: str, y: str) -> list[Series]:
    return [
        _series(reading, model, rows[x].to_numpy(float), rows[[y, "low", "high"]])
        for model, rows in frame.groupby("model")
    ]


def _calibration(reading: Reading, at: Condition) -> Panel:
    shown = pd.concat([_at(reading.result.calibration, c) for c in reading.showcase])
    ends = shown[["predicted", "observed"]].stack().astype(float).agg(["min", "max"]).to_numpy()
    room = 0.03 * (ends[1] - ends[0]) or 0.05
    span = (0.0 if reading.binary else ends[0] - room, ends[1] + room)
    labels = {
        "binary": ("Predicted risk", "Observed risk"),
        "multiclass": ("Probability of the top class", "Share that is right"),
        "regression": ("Predicted", "Mean observed"),
    }[reading.study.task]
    series = _lines(reading, _at(shown, at), "predicted", "observed")
    scale = "" if reading.regression else "percent"
    ideal = Series("", span, span, style=-1)
    return Panel("Calibration", [*series, ideal], *labels, scale, scale, span, span)


def _roc(reading: Reading, at: Condition) -> Panel:
    series = _lines(reading, _at(reading.result.roc, at), "fpr", "tpr")
    series.append(Series("", (0, 1), (0, 1), style=-1))
    span = (0, 1.01)
    return Panel("ROC", series, "1 − specificity", "Sensitivity", "percent", "percent", span, span)


def _decision(reading: Reading, at: Condition) -> Panel:
    rows, top = _at(reading.result.decision, at), reading.study.prevalence or 1.0
    # Thresholds end where no model keeps a tenth of the most benefit that there can be.
    clean = _at(reading.result.decision, reading.clean)
    useful = clean.loc[clean["net_benefit"] > top / 10, "threshold"]
    rows = rows[rows["threshold"] <= max(2 * top, 1.5 * (reading.study.threshold or 0), *useful)]
    series = _lines(reading, rows, "threshold", "net_benefit")
    everyone = rows.drop_duplicates("threshold")
    series.append(Series("Act on everyone", everyone["threshold"], everyone["treat_all"], style=-2))
    span = (-0.25 * top, 1.08 * top)
    return Panel(
        "Decision curve", series, "Risk threshold", "Net benefit", "percent", y_range=span, rule=0
    )


def _curves(reading: Reading) -> Chart:
    calibrated = not reading.result.calibration.empty
    frame = reading.result.calibration if calibrated else reading.result.roc
    shown = [c for c in reading.showcase if len(_at(frame, c))]
    names = [capital(c.phrase) for c in shown]
    caption = f"Bands are pointwise {reading.confidence} intervals."
    if not (reading.binary and calibrated):
        panels = [(_calibration if calibrated else _roc)(reading, c) for c in shown]
        what = "Smooth calibration curves; the diagonal is ideal" if calibrated else "ROC curves"
        return Chart(
            f"{what}. {caption}",
            [replace(panel, title=name) for panel, name in zip(panels, names, strict=True)],
        )
    return Chart(
        "ROC, smooth calibration and decision curves. A calibration curve above the diagonal means "
        "that risk is underestimated. A model is useful at the thresholds where its net benefit "
        f"is above both acting on everyone and acting on no one (0). {caption}",
        [panel(reading, c) for c in shown for panel in (_roc, _calibration, _decision)],
        headings=names,
    )


def _subgroups(reading: Reading) -> Chart:
    sizes = reading.result.subgroup_sizes
    sizes = sizes[~sizes["suppressed"].astype(bool)]
    panels, headings = [], []
    for variable, rows in sizes.groupby("variable", sort=False):
        groups = list(rows.loc[rows["rows"].nlargest(MOST_ROWS).index.sort_values(), "group"])
        headings.append(f"By {variable}")
        for metric in (reading.main, reading.calibration):
            found = {
                model: [reading.subgroups[variable, g, model, CLEAN, 0, metric] for g in groups]
                for model in reading.models
            }
            settings = {"y_label": METRICS[metric].label, "rule": METRICS[metric].ideal}
            panels.append(_forest(reading, groups, found, title="", **settings))
    caption = f"Subgroups on the data as recorded, with {reading.confidence} intervals"
    if len(sizes) and sizes["variable"].value_counts().max() > MOST_ROWS:
        caption += f"; the {MOST_ROWS} largest of each variable"
    return Chart(f"{caption}.", panels, 2, headings)


def _coverage(reading: Reading) -> Chart:
    frame = reading.own(reading.result.coverage)
    rows = frame.set_index(["damage", "level"]).astype({"coverage": float, "worst_class": float})
    panels = []
    for damage, levels in reading.sweeps.items():
        if damage not in set(frame["damage"]):
            continue
        found, x = rows.reindex([c[:2] for c in levels]), [c.position(damage) for c in levels]
        series = [Series("All rows", x, found["coverage"], found["low"], found["high"])]
        if found["worst_class"].notna().any():
            series.append(Series("Least covered class", x, found["worst_class"], style=6))
        settings = {"y_scale": "percent", "rule": frame["nominal"].iloc[0]}
        panels.append(_along(damage, wording(damage).heading, series, **settings))
    if not panels:
        return Chart("", [])
    return Chart(
        f"Share of rows whose {percent(frame['nominal'].iloc[0])} prediction "
        f"{'interval' if reading.regression else 'set'} holds the truth, for “{reading.subject}”. "
        "The grey line is the stated level.",
        on_one_scale(panels),
        columns=4,
    )
