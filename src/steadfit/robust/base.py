"""What the default classifier and regressor share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from steadfit import limits
from steadfit.damage import Damage, LikeSite
from steadfit.damage.gaps import Panels
from steadfit.damage.profile import FEWEST_ROWS
from steadfit.errors import InputError
from steadfit.learn.base import ErrorSD, TablePredictor
from steadfit.learn.calibration import Recalibration
from steadfit.learn.fitting import all_or_nothing
from steadfit.learn.parallel import blocks, small_matrices
from steadfit.robust.costs import gap_costs, worth_of_divergence
from steadfit.robust.effort import effort_named
from steadfit.robust.explanation import Explanation, explain
from steadfit.robust.rehearsal import rehearsal
from steadfit.robust.training import fit_ensemble
from steadfit.robust.uncertainty import Uncertainty
from steadfit.table import Cells, find_column
from steadfit.table.labels import event_class
from steadfit.table.names import listing

PARAMETERS = """
    Parameters
    ----------
    panels : dict, optional
        Named lists of columns that go missing together, such as ``{"liver": ["alt", "alp"]}``.
    error_sd : dict, optional
        For a column, the SD of its measurement error: a number, ``inf`` for unavailable, or the
        name of the column that holds one for each row.
    grades : dict, optional
        For a numeric column, the column that holds its quality label or device name. Each label's
        error SD is learnt from the data.
    rehearse : Damage, optional
        What to train for besides the default mix, such as ``damage.LikeSite(their_rows)``.
    effort : {"fast", "default", "thorough"}
        "fast" leaves out the network.
    categorical : list, optional
        Columns to read as categories whatever they look like.
    missing : value, list or dict, optional
        Codes that stand for a gap, such as -999.
    device : str, optional
        Where the network trains; by default on a GPU if there is one. Scoring is on the CPU.
    n_jobs : int, optional
        Threads; by default one for each core.
    random_state : int, RandomState or None

    Attributes
    ----------
    schema_ : Schema
        The inputs, and the columns that were left out.
    prior_ : ndarray
        Each class's share of the training rows, or the outcome's mean.
    gap_costs_ : dict
        Out-of-fold skill on the training rows: ``"clean"``, under ``"random"`` gaps by rate, and
        without each of the most important ``"columns"``.
"""


class RobustModel(TablePredictor):
    """A model that is trained on damaged copies of its table."""

    def __init__(
        self,
        panels: Panels | None = None,
        *,
        error_sd: ErrorSD = None,
        grades: dict[str, str] | None = None,
        rehearse: Damage | None = None,
        effort: str = "default",
        categorical: Any = None,
        missing: Any = None,
        device: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.panels = panels
        self.error_sd = error_sd
        self.grades = grades
        self.rehearse = rehearse
        self.effort = effort
        self.categorical = categorical
        self.missing = missing
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    @all_or_nothing
    @small_matrices()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit on a pandas, polars or NumPy table, which may have gaps and text.

        Parameters
        ----------
        sample_weight : array of shape (rows,), optional
        groups : array of shape (rows,), optional
            The patient of each row, if patients repeat. Their rows never straddle folds.
        """
        effort = effort_named(self.effort)
        cells, outcome = self._training_data(X, y, sample_weight, groups)
        if not outcome.weight.all():
            cells, outcome = cells.take(outcome.weight > 0), outcome.take(outcome.weight > 0)
        self.panels_, self.prior_ = self._panels(), outcome.prior
        mix = rehearsal(cells, self.panels_, self.rehearse).fit(cells)
        site = mix.parts[-1]
        self.site_ = site.describe(cells.names) if isinstance(site, LikeSite) else None
        model, data, damaged, undamaged = fit_ensemble(
            cells, outcome, mix, effort, seed=self._seed(), device=self.device, n_jobs=self.n_jobs
        )
        # Limits and costs go by a row's gaps and SDs, so only copies that those describe count.
        plain = ~data.covert | data.covert.all()
        data, damaged, undamaged = data.take(plain), damaged[plain], undamaged[plain]
        copies = outcome.take(data.origin)
        patient = data.origin if copies.groups is None else copies.groups
        self.uncertainty_ = Uncertainty.fit(data.damaged, copies, patient, damaged, undamaged)
        rows, first = np.unique(data.origin, return_index=True)
        held = cells.take(rows), outcome.take(rows), data.folds[rows], undamaged[first]
        worth = worth_of_divergence(copies, undamaged, damaged)
        self.gap_costs_, self.ensemble_ = gap_costs(model, *held, worth), model
        model.drop_folds()
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def recentre(self, X: Any, error_sd: ErrorSD = None) -> Self:
        """Correct the intercept, in place, from a new site's rows without their outcomes.

        A site whose patients look sicker is usually sicker in unrecorded ways too, and this
        allows for that. It does harm where that is not so, as when ``X`` was selected on the
        inputs. With labelled rows use :meth:`recalibrate`; either call replaces the other.
        """
        cells = self._cells(X, error_sd)
        if len(cells) < FEWEST_ROWS:
            raise InputError(f"Recentring needs at least {FEWEST_ROWS} rows, but has {len(cells)}.")
        unexplained = 1 - max(self.gap_costs_["clean"], 0) / 100
        prediction = self._predict_cells(cells)
        self.recalibration_ = Recalibration.unlabelled(prediction, self.prior_, unexplained)
        return self

    def explain(self, X: Any, error_sd: ErrorSD = None) -> Explanation:
        """Return each present input's contribution, and what measuring each absent one would do."""
        result = self.explain_cells(self._cells(X, error_sd))
        if isinstance(X, pd.DataFrame):
            result.contributions.index = result.measure_next.index = X.index
        return result

    def explain_cells(self, cells: Cells) -> Explanation:
        """As :meth:`explain`, for encoded cells."""
        prediction, classes = self.predict_cells(cells), getattr(self, "classes_", None)
        output = prediction.argmax(axis=1)
        if classes is not None and len(classes) == 2:
            output[:] = event_class(classes)
        grouped = {name for columns in self.panels_.values() for name in columns}
        tests = {name: cells.positions(columns) for name, columns in self.panels_.items()}
        for j, name in enumerate(cells.names):
            if name not in grouped:
                tests[f"{name} alone" if name in tests else name] = [j]
        baseline, contributions, moves = explain(
            self.ensemble_, cells, tests, output, self.recalibration_, self.n_jobs
        )
        return Explanation(
            prediction[np.arange(len(cells)), output],
            baseline,
            pd.DataFrame(contributions, columns=list(cells.names)),
            pd.DataFrame(moves, columns=list(tests)),
            None if classes is None else classes[output],
        )

    def describe(self) -> dict[str, str]:
        members = "a linear model" + (", a network" if self.ensemble_.network else "")
        facts = {
            "Model": f"A blend of {members} and boosted trees, trained and calibrated on damaged "
            f"copies of the table, with {len(self.schema_.names):,} inputs."
        }
        return facts | ({"Adapted to": self.site_} if self.site_ else {}) | super().describe()

    def _predict_cells(self, cells: Cells) -> np.ndarray:
        return self.ensemble_.predict(cells, self.n_jobs)

    def _bounds(self, cells: Cells, level: float, rule: Callable[..., np.ndarray]) -> np.ndarray:
        """Return sets or intervals, a bounded number of rows at a time."""
        model, reader = self.ensemble_, self.ensemble_.reader
        readings = (reader.read(cells.take(rows)) for rows in blocks(len(cells), reader.chunk))
        return np.concatenate([rule(part, model.score(part), level) for part in readings])

    def _panels(self) -> dict[str, list[str]]:
        """Return the panels in the schema's spelling, without columns that were left out."""
        panels, schema = {}, self.schema_
        if self.panels is not None and not hasattr(self.panels, "items"):
            raise InputError(f"panels must be a dict of lists of columns, not {self.panels!r}.")
        limits.check("panels", len(self.panels or {}))
        for name, columns in (self.panels or {}).items():
            columns = [columns] if isinstance(columns, str) else list(columns)
            found = [find_column(column, schema.given) for column in columns]
            if None in found:
                raise InputError(
                    f"Panel {name!r} names {columns[found.index(None)]!r}, which is not a column. "
                    f"The columns are {listing(schema.given, 40)}."
                )
            panels[str(name)] = [column for column in found if column in schema.names]
        return panels
