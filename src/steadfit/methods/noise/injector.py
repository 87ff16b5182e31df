"""The estimator that encodes a table and injects noise into it."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from steadfit.damage.draws import Draws
from steadfit.errors import InputError, warn
from steadfit.learn.base import TableEstimator, relabels
from steadfit.learn.fitting import all_or_nothing
from steadfit.methods.arguments import one_of, whole
from steadfit.methods.noise.layout import EncodedLayout
from steadfit.methods.noise.original import decoded, written_back
from steadfit.methods.noise.plan import add_infill_noise, check_options, plan
from steadfit.methods.noise.steps import ROLES
from steadfit.robust.imputer import RobustImputer
from steadfit.table import Cells, as_frame, audit, collecting, like
from steadfit.table.frames import has_names, is_foreign_frame, records_of


class NoiseInjector(TransformerMixin, TableEstimator):
    """Encode a table, and inject noise into a small share of its cells.

    ``fit_transform`` treats rows as training rows and ``transform`` as test rows, so in a
    ``Pipeline`` the noise reaches fitting only. The outcome never gets noise. Most cells are left
    as they are: this is no privacy guarantee.

    A setting left as None takes its published default. ``per_encoding`` overrides the arguments,
    ``per_column`` overrides that, and its ``"<column>__<encoding>"`` keys override the rest.

    Parameters
    ----------
    preset : {"DP1", "DP2", "DT1", "DT2", "DB1", "DB2"}
        Noise on training (P), test (T) or both (B) kinds of row; with z-scores and binary codes
        (1), or sign-retaining scaling and ordinal codes (2).
    output : {"encoded", "original"}
        Numbers for a model, or the table in its own units and labels, every column kept.
    number_encoding : {"zscore", "minmax", "retain", "none"}, optional
    category_encoding : {"ordinal", "onehot", "binary"}, optional
        For three categories or more. Two make one column of 0 and 1, ``"two_valued"``.
    encodings : dict, optional
        From a column to its encoding, or to a list of several.
    noise : {"additive", "bounded", "redraw", "flip", "swap", "mask", "none"}, optional
        By default bounded after min-max and sign-retaining scaling, additive for other numbers,
        and a redraw for categories. Columns that it does not suit keep their default.
    on : {"train", "test", "both"}, optional
    rate, test_rate : float, optional
        The chance that a cell is targeted.
    sigma, test_sigma, mu : float, optional
        The scale and location of additive noise in SDs, and of bounded noise in ranges.
    distribution : str, optional
        "normal", "laplace" or "uniform"; one-sided with the prefix ``abs_`` or ``negabs_``.
    bias_correction : bool, optional
        Whether bounded noise keeps the column's mean; by default it does.
    weighted : bool, optional
        Whether categories are redrawn by frequency, the default, or uniformly.
    mask_value : float, optional
        What mask noise writes, on the output's scale: 0 by default, NaN for a gap.
    per_encoding, per_column : dict of dict, optional
        The settings from ``noise`` to ``mask_value``, for one encoding or one column.
    infill : {"auto", "mean", "model", None}
        How gaps are filled. "model" uses ``RobustImputer`` and gives its values noise. "auto" is
        "mean" for encoded output, and None, which keeps gaps, for the original form.
    indicators : bool
        Whether to append ``<column>_missing`` for filled columns that had gaps in training.
    pca : int or float, optional
        Replace the numeric columns by so many principal components, or that share of variance.
    combine : {"binary", "ordinal", "onehot"}, optional
        Replace the categorical columns by one code for their combination.
    keep_originals : bool
        Whether ``pca`` and ``combine`` also keep the columns that they stand for.
    categorical, missing
        Columns to read as categories, and codes that stand for a gap.
    random_state : int, optional

    Examples
    --------
    >>> X = pd.DataFrame({"age": [40, 50, 60, 70], "sex": ["f", "m", "m", "f"]})
    >>> NoiseInjector("DP2").fit(X).transform(X).round(2)
        age  sex
    0  0.00  0.0
    1  0.33  1.0
    2  0.67  1.0
    3  1.00  0.0
    """

    def __init__(
        self,
        preset: str = "DP1",
        *,
        output: str = "encoded",
        number_encoding: str | None = None,
        category_encoding: str | None = None,
        encodings: Mapping[str, str | Sequence[str]] | None = None,
        noise: str | None = None,
        on: str | None = None,
        rate: float | None = None,
        test_rate: float | None = None,
        sigma: float | None = None,
        test_sigma: float | None = None,
        mu: float | None = None,
        distribution: str | None = None,
        bias_correction: bool | None = None,
        weighted: bool | None = None,
        mask_value: float | None = None,
        per_encoding: Mapping[str, Mapping[str, Any]] | None = None,
        per_column: Mapping[str, Mapping[str, Any]] | None = None,
        infill: str | None = "auto",
        indicators: bool = True,
        pca: float | None = None,
        combine: str | None = None,
        keep_originals: bool = False,
        categorical: Any = None,
        missing: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.preset = preset
        self.output = output
        self.number_encoding = number_encoding
        self.category_encoding = category_encoding
        self.encodings = encodings
        self.noise = noise
        self.on = on
        self.rate = rate
        self.test_rate = test_rate
        self.sigma = sigma
        self.test_sigma = test_sigma
        self.mu = mu
        self.distribution = distribution
        self.bias_correction = bias_correction
        self.weighted = weighted
        self.mask_value = mask_value
        self.per_encoding = per_encoding
        self.per_column = per_column
        self.infill = infill
        self.indicators = indicators
        self.pca = pca
        self.combine = combine
        self.keep_originals = keep_originals
        self.categorical = categorical
        self.missing = missing
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the encodings and the noise from training rows. ``y`` is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return the rows with their training noise."""
        return self._result(X, next(self._copies(X, self._fit(X), ["train"], None)))

    def transform(self, X: Any, role: str = "test", random_state: int | None = None) -> Any:
        """Return the rows with the noise of their role, in the container that they came in.

        Parameters
        ----------
        X : table
        role : {"test", "train", "clean"}
            Validation rows are test rows. "clean" rows get no noise.
        random_state : int, optional
            The same rows get the same noise at each call, unless this differs.
        """
        return self._result(X, next(self._copies(X, self._cells(X), [role], random_state)))

    def augment(
        self,
        X: Any,
        *arrays: Any,
        copies: int = 1,
        keep_clean: bool = True,
        role: str = "train",
        random_state: int | None = None,
    ) -> Any:
        """Return the rows followed by ``copies`` more of them, each copy with fresh noise.

        Split before augmenting: copies of one row must not lie on both sides of a split.

        Parameters
        ----------
        X : table
        *arrays
            Outcomes, weights or groups, which are repeated to match and returned after the table.
        copies : int
        keep_clean : bool
            Whether the first of the ``copies + 1`` is without noise.
        role, random_state
            As in :meth:`transform`.
        """
        X = records_of(X) or X  # one record becomes a list, which can hold its copies
        frames = list(self.iter_copies(X, copies, keep_clean, role, random_state))
        rows = np.tile(np.arange(len(frames[0])), len(frames))
        if wrong := [len(array) for array in arrays if len(array) != len(frames[0])]:
            raise InputError(f"X has {len(frames[0])} rows, but an array beside it has {wrong[0]}.")
        table = self._result(X, pd.concat(frames))
        return (table, *(_safe_indexing(array, rows) for array in arrays)) if arrays else table

    def iter_copies(
        self,
        X: Any,
        copies: int = 1,
        keep_clean: bool = True,
        role: str = "train",
        random_state: int | None = None,
    ) -> Iterator[pd.DataFrame]:
        """Yield what :meth:`augment` stacks, one pandas frame at a time."""
        whole(0).check("copies", copies)
        roles = ["clean" if keep_clean else role, *[role] * int(copies)]
        return self._copies(X, self._cells(X), roles, random_state)

    def inverse_transform(self, X: Any) -> Any:
        """Return encoded rows in the original units and labels. Their noise stays in them."""
        check_is_fitted(self)
        if self.layout_ is None:
            return X
        return like(decoded(self.schema_, self.steps_, self.layout_, X), _untyped(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the output's columns."""
        given = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        if self.layout_ is None:
            return np.asarray(given)
        renamed = dict(zip(self.schema_.given, given, strict=True))
        return np.array([renamed.get(name, name) for name in self.layout_.names], dtype=object)

    @property
    def settings_(self) -> pd.DataFrame:
        """Each column's encoding and settings, after precedence."""
        rows = {step.name: {"encoding": step.kind, **step.settings} for step in self.steps_}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("column")

    @all_or_nothing
    def _fit(self, X: Any) -> Cells:
        check_options(params := self.get_params(deep=False))
        cells, encoded = self._fit_cells(X), self.output == "encoded"
        if self.infill != "model":  # the imputer gives the same warnings
            for finding in audit(X, grouped=True, schema=self.schema_, cells=cells):
                warn(finding.message)
        self.steps_ = plan(cells, self.schema_, params)
        self.seed_ = self._seed()
        self.infill_ = self.infill if self.infill != "auto" else "mean" if encoded else None
        self.imputer_: RobustImputer | None = None
        if self.infill_ == "model":
            self.imputer_ = RobustImputer(
                categorical=self.categorical, missing=self.missing, random_state=self.seed_
            )
            with collecting():  # it reads the same cells, so its warnings would be repeats
                self.imputer_.fit(X)
            add_infill_noise(self.steps_, cells, self.schema_)
        self.layout_ = self._fit_layout(X, cells) if encoded else None
        return cells

    def _fit_layout(self, X: Any, cells: Cells) -> EncodedLayout:
        gapped = cells.missing.any(axis=0) & (self.indicators and self.infill_ is not None)
        filled = {step.column for step in self.steps_ if self.imputer_ or not np.isnan(step.fill)}
        flagged = np.array([j for j in sorted(filled) if gapped[j]], dtype=int)
        layout = EncodedLayout.plain(self.steps_, flagged)
        if self.pca is not None or self.combine is not None:
            clean = self._columns(cells.values, self._imputed(X), "clean", Draws())
            layout.consolidate(self.steps_, clean, self.pca, self.combine, self.keep_originals)
        layout.name(self.steps_, self.schema_)
        return layout

    def _imputed(self, X: Any) -> np.ndarray | None:
        if self.imputer_ is None:
            return None
        with collecting():
            return np.asarray(self.schema_.encode(self.imputer_.transform(X)).values)

    def _columns(
        self, values: np.ndarray, imputed: np.ndarray | None, role: str, draws: Draws
    ) -> list[np.ndarray]:
        """Return each step's values, with noise and infill, in their own units."""
        columns = []
        for step in self.steps_:
            guesses = None if imputed is None else imputed[:, step.column]
            x = step.noisy(values[:, step.column], guesses, role, draws)
            columns.append(np.where(np.isnan(x), step.fill, x) if self.infill_ else x)
        return columns

    def _copies(
        self, X: Any, cells: Cells, roles: list[str], seed: int | None
    ) -> Iterator[pd.DataFrame]:
        for role in roles:
            one_of((*ROLES, "clean")).check("role", role)
        # The rows themselves seed the noise, or every batch would be hit in the same places.
        rows = zlib.crc32(np.nan_to_num(cells.values[:: len(cells) // 256 + 1]).tobytes())
        draws = Draws([self.seed_ if seed is None else seed, rows])
        values, imputed = np.asfortranarray(cells.values), self._imputed(X)
        index, layout = X.index if isinstance(X, pd.DataFrame) else None, self.layout_
        for role in roles:
            noisy = self._columns(values, imputed, role, draws)
            if layout is None:
                yield as_frame(written_back(self.schema_, self.steps_, X, cells, noisy))
                continue
            clean = self._columns(values, imputed, "clean", draws) if layout.combinations else noisy
            table = layout.encode(self.steps_, noisy, clean, values)
            yield pd.DataFrame(table, index, layout.names, copy=False)

    def _result(self, X: Any, frame: pd.DataFrame) -> Any:
        if relabels(self) and self.layout_ is None and hasattr(self, "feature_names_in_"):
            frame = frame.reindex(columns=self.feature_names_in_) if has_names(X) else frame
        result = like(frame, X if self.layout_ is None else _untyped(X))
        return np.array(result) if isinstance(result, np.ndarray) else result


def _untyped(X: Any) -> Any:
    """Return the container without its columns, whose types do not suit their new content."""
    return nw.from_native(X).select([]).to_native() if is_foreign_frame(X) else X
