"""What a stress test found: aggregates only, as plain data."""

# ruff: noqa: RUF009 (_table returns a dataclass field)
from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import pandas as pd

from steadfit.atomic import write_text

CLEAN = "clean"
"""The name of the condition that leaves the table as it is. Its level is 0."""

OVERALL = "overall"
"""The family that averages all the others with equal weights."""


@dataclass
class Study:
    """What was measured, on which rows, and how.

    Attributes
    ----------
    task : {"binary", "multiclass", "regression"}
    target : str
        The name of the outcome.
    classes : dict of str to int
        Test rows in each class; empty for a regression.
    event : str or None
        The class whose risk is measured, for a binary outcome.
    prevalence : float or None
        The weighted share of that class.
    rows, patients : int
        Test rows, and the independent units that the bootstrap draws.
    inputs : list of str
        The columns that damages can reach.
    panels : dict of str to list of str
    design : {"given", "test table", "split", "cross-validation"}
        "given" is for models that the caller fitted; the others are how `evaluate` held rows out.
    folds : int
        Of the cross-validation, else 0.
    reference_rows : int
        The training rows that damages were fitted on; 0 if they were fitted on the test rows.
    weighted : bool
    threshold : float or None
        The risk at which sensitivity, specificity, net benefit and flips are measured.
    threshold_given : bool
        False where the threshold defaulted to the prevalence.
    resamples : int
    confidence : float
        Of every interval.
    smallest_group : int
        Subgroups of fewer patients are suppressed.
    keep : float
        The share of its skill that a model keeps on its smallest set of inputs.
    seed : int
    versions : dict of str to str
    notes : list of str
        Sentences on anything that was sampled, skipped or suppressed.
    """

    task: str
    target: str = "outcome"
    classes: dict[str, int] = field(default_factory=dict)
    event: str | None = None
    prevalence: float | None = None
    rows: int = 0
    patients: int = 0
    inputs: list[str] = field(default_factory=list)
    panels: dict[str, list[str]] = field(default_factory=dict)
    design: str = "given"
    folds: int = 0
    reference_rows: int = 0
    weighted: bool = False
    threshold: float | None = None
    threshold_given: bool = False
    resamples: int = 1000
    confidence: float = 0.95
    smallest_group: int = 20
    keep: float = 0.98
    seed: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def _table(columns: str) -> Any:
    """Declare a field that is a frame with these columns, and is empty by default."""
    names = columns.split()
    return field(default_factory=lambda: pd.DataFrame(columns=names), metadata={"columns": names})


@dataclass(repr=False, eq=False)
class StressResult:
    """The results of `stress_test`. It holds no row, identifier or free text.

    A *condition* is one damage at one level; ``(damage, level)`` is its key in every frame, and
    ``level`` is always a number. ``low`` and ``high`` bound a bootstrap interval unless stated
    otherwise. A frame that does not apply is empty and keeps its columns. A model has no rows for
    a condition that it could not score.

    The metric ``skill`` is 100 × (1 − log-loss / the log-loss of quoting the prevalence), or
    100 × R² for a regression.

    Attributes
    ----------
    study : Study
    models : dict of str to dict of str to str
        Each model's own description (heading to sentence), in the caller's order. The first
        model is the subject of the report.
    conditions : DataFrame
        ``kind`` is "clean", "sweep" (one of a damage's levels), "panel" or "column" (that one
        alone is absent), "subset" (only those inputs are present) or "single" (any other
        damage). ``subject`` names the panel, column or subset. ``family`` is what comparisons
        average over: the damage's name, "each panel" or "each column". ``rate`` is the share
        that were hidden or changed of the recorded cells in the columns that the damage reaches.
    table : DataFrame
        Every metric of every model under every condition.
    changes : DataFrame
        ``table`` minus the same model's clean value, with a paired interval.
    families : DataFrame
        ``table`` averaged over each family's conditions, and over the families ("overall",
        which leaves out declared noise, since only some models can be told of it).
    comparisons : DataFrame
        Model minus rival in ``families``, for each pair once. ``p_adjusted`` has the
        Benjamini-Yekutieli correction over all the rows. ``winner`` is the significantly better
        one, or "".
    wins : DataFrame
        How many of its ``rivals`` each model significantly ``beats``.
    subgroups : DataFrame
        ``table`` within each ``group`` of each ``variable``. Like ``coverage``, it leaves out the
        single columns if there are more than 12.
    subgroup_sizes : DataFrame
        ``missing`` is the share of the group's cells that are empty before any damage. Small
        groups are pooled without their names; a pool that is still small is ``suppressed``, with
        no counts and no metrics.
    roc, calibration, decision : DataFrame
        Curves on coarse grids, with pointwise bands: for the clean table, half the cells lost at
        random, the first model's worst condition and worst panel, and named subsets; for every
        condition where there are few. ROC and decision curves are for binary outcomes;
        ``treat_all`` is the net benefit of acting on everyone.
        Calibration is a smooth curve: of the top class's probability for several classes, and of
        the prediction for a regression.
    importance : DataFrame
        The skill points ``lost`` without each input or panel (``kind`` is "column" or "panel"),
        largest first, and their ``share`` of clean skill. ``essential`` marks a loss of over 2%
        of clean skill whose interval excludes 0.
    smallest : DataFrame
        One row a model: the ``inputs`` (a list) of the smallest, or cheapest, set found to keep
        98% of its skill. The set is chosen on ``chosen_on`` rows. ``skill`` (with its interval),
        ``full_skill`` and their ratio ``kept`` are measured on ``measured_on`` other rows.
        ``cost`` and ``full_cost`` are NaN without costs.
    by_inputs : DataFrame
        AUROC (R² for a regression) with only so many ``inputs`` available. ``value`` is the
        mean over random ``subsets`` of that size, ``low`` and ``high`` are their 5th and 95th
        percentiles, and ``pooled`` scores all their predictions together.
    subsets : DataFrame
        Each model on each named subset, beside a model ``retrained`` on that subset alone.
        ``gap`` is the model's value minus the retrained one's, with a paired interval.
    missingness : DataFrame
        The share of each input that is empty in the ``test`` and ``reference`` rows, its
        ``panel`` or "", and the mean outcome where it is missing and where it is recorded (NaN
        for a small group or several classes).
    failures : DataFrame
        The conditions that a model could not score. ``reason`` is "cannot score gaps" or "cannot
        score this damage", and ``error`` is the type of the error.
    coverage : DataFrame
        For models with prediction sets or intervals at the ``nominal`` level: the share of rows
        covered, that share in the ``worst_class``, and the mean set ``size`` or interval width.
    explanations : DataFrame
        For models with ``explain``, on a sample of rows: each input's mean absolute
        ``contribution``, the share of rows in which it is the input or panel to measure next
        (``suggested``), and the mean expected ``move`` of the prediction where it is missing.
    """

    study: Study
    models: dict[str, dict[str, str]]
    conditions: pd.DataFrame = _table("damage level kind family subject rate")
    table: pd.DataFrame = _table("model damage level metric value low high")
    changes: pd.DataFrame = _table("model damage level metric value low high")
    families: pd.DataFrame = _table("model family metric value low high")
    comparisons: pd.DataFrame = _table(
        "model rival family metric difference low high p p_adjusted winner"
    )
    wins: pd.DataFrame = _table("model family metric beats rivals")
    subgroups: pd.DataFrame = _table("variable group model damage level metric value low high")
    subgroup_sizes: pd.DataFrame = _table("variable group rows events missing suppressed")
    roc: pd.DataFrame = _table("model damage level fpr tpr low high")
    calibration: pd.DataFrame = _table("model damage level predicted observed low high")
    decision: pd.DataFrame = _table("model damage level threshold net_benefit low high treat_all")
    importance: pd.DataFrame = _table("model input kind lost low high share essential")
    smallest: pd.DataFrame = _table(
        "model inputs count cost full_cost skill low high full_skill kept chosen_on measured_on"
    )
    by_inputs: pd.DataFrame = _table("model inputs subsets metric value low high pooled")
    subsets: pd.DataFrame = _table(
        "subset inputs model metric value low high retrained gap gap_low gap_high"
    )
    missingness: pd.DataFrame = _table(
        "input panel test reference outcome_missing outcome_recorded"
    )
    failures: pd.DataFrame = _table("model damage level reason error")
    coverage: pd.DataFrame = _table("model damage level nominal coverage low high worst_class size")
    explanations: pd.DataFrame = _table("model input contribution suggested move")

    @classmethod
    def columns(cls) -> dict[str, list[str]]:
        """Return the name and the columns of each frame."""
        return {f.name: f.metadata["columns"] for f in fields(cls) if f.metadata}

    @classmethod
    def of(
        cls, study: Study, models: dict[str, dict[str, str]], found: Mapping[str, Any]
    ) -> StressResult:
        """Build a result from each frame's records, or from a frame that has its columns."""
        frames = {}
        for name, columns in cls.columns().items():
            given = found.get(name, ())
            if not isinstance(given, pd.DataFrame):
                given = pd.DataFrame(list(given), columns=columns)
            blank = [column for column in columns if len(given) and given[column].isna().all()]
            frames[name] = given[columns].astype(dict.fromkeys(blank, float)).reset_index(drop=True)
        return cls(study, models, **frames)

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return everything as JSON, with frames as lists of records; write it if given a path."""
        content: dict[str, Any] = {"study": asdict(self.study), "models": self.models}
        for name in self.columns():
            content[name] = json.loads(
                getattr(self, name).to_json(orient="records", double_precision=15)
            )
        text = json.dumps(content, allow_nan=False)
        if path is not None:
            write_text(path, text)
        return text

    @classmethod
    def from_json(cls, text: str) -> StressResult:
        """Rebuild a result from the text that `to_json` gave."""
        content = json.loads(text)
        return cls.of(Study(**content["study"]), content["models"], content)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the report as one self-contained page; write it if given a path."""
        from steadfit.report import to_html

        return to_html(self, path)

    def figures(self, folder: str | os.PathLike[str] | None = None) -> dict[str, Any]:
        """Return the matplotlib figures by name; write each as PDF and SVG if given a folder."""
        from steadfit.report import figures

        return figures(self, folder)

    def summary(self) -> str:
        """Return the main findings in plain words."""
        from steadfit.report import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from steadfit.report import notebook

        return notebook(self)

    def __repr__(self) -> str:
        return (
            f"<StressResult: {', '.join(self.models)}; {len(self.conditions)} conditions; "
            f"{self.study.rows:,} rows>"
        )
