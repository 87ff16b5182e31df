"""MASK's public estimators, and panels proposed for them."""

from __future__ import annotations

from typing import Any

from steadfit.learn.base import TableClassifier, TableRegressor
from steadfit.methods.arguments import COUNT
from steadfit.methods.mask.base import MaskEstimator
from steadfit.methods.mask.propose import PROPOSED, propose
from steadfit.table import read_outcome


class MaskClassifier(TableClassifier, MaskEstimator):
    """A calibrated model for each combination of absent panels.

    Model ``i`` reads no column of panel ``k`` if bit ``k`` of ``i`` is set. Every model is fitted
    on all rows. A panel is absent from a row that lacks half its signals or more, and the row is
    scored by the model without the absent panels.

    Parameters
    ----------
    panels : dict, optional
        From a name to the columns that go missing together; the first panel is the lowest bit.
        By default, up to four are proposed from the training rows, as by :func:`propose_panels`.
    linked : dict, optional
        From a panel to further columns that go with it, but do not decide whether it is absent.
    indicators : dict, optional
        From a panel to the columns that decide whether it is absent, in place of its own.
    windows : dict, optional
        From a panel, or one of its signals, to the greatest age at which a value counts as
        present, such as ``"365d"``. Ages are the ``<signal>_age`` columns of ``last_in_window``.
    masks : "all", "seen" or list of lists of panels
        The combinations to fit. "seen" means those in the training rows, and each panel alone. A
        combination that was not fitted goes to the nearest model that omits all its panels.
    preset : {"default", "paper"}
        "paper" is XGBoost with isotonic calibration on the models' own training predictions.
    estimator : "lightgbm", "xgboost" or scikit-learn estimator, optional
        A model with an estimator of your own can be pickled, but ``save`` refuses it.
    params : dict, optional
        The base estimator's settings, the same for every model.
    calibration : {"auto", "isotonic", "platt", None}
        "auto" is isotonic given 1,000 rows of every class, and else Platt scaling.
    calibrate_on : {"all", "pattern"}
        "pattern" calibrates a model on the rows that are routed to it, given 200 of them and 20
        of every class. It suits the training site, where an absent panel can be informative.
    folds : int, optional
        For out-of-fold calibration, 5 by default. With 0, training predictions are used.
    categorical, missing
        Columns to read as categories, and codes that stand for a gap.
    n_jobs : int, optional
    random_state : int, optional

    Attributes
    ----------
    panels_ : dict
    models_ : dict
        From index to model.
    """

    _calibrations = ("isotonic", "platt")


class MaskRegressor(TableRegressor, MaskEstimator):
    """A regression model for each combination of absent panels.

    The arguments are those of :class:`MaskClassifier`, except that ``calibration`` is "auto" or
    "linear", which fit a slope and an intercept for each model, or None.
    """

    _calibrations = ("linear",)


def propose_panels(
    X: Any,
    y: Any,
    most: int = PROPOSED,
    *,
    categorical: Any = None,
    missing: Any = None,
    random_state: int = 0,
) -> dict[str, list[str]]:
    """Propose panels from the columns' shared gaps, correlation and importance.

    Columns that go missing together are grouped, and so are complete columns that are strongly
    correlated. Groups are ranked by their share of a LightGBM model's gain times how often they
    are absent.

    Parameters
    ----------
    X : table
        Training rows only.
    y : array
        Classes or numbers.
    most : int
        The number of panels at most. MASK fits two to that power of models.
    categorical, missing, random_state
        As in :class:`MaskClassifier`.

    Returns
    -------
    dict
        From a name to columns, the most valuable panel first; ready for ``panels=``.
    """
    COUNT.check("most", most)
    kind = MaskRegressor if read_outcome(y).task == "regression" else MaskClassifier
    reader = kind(categorical=categorical, missing=missing, random_state=random_state)
    return propose(*reader._training_data(X, y), int(most), reader._seed())
