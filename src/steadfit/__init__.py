"""Tabular models that keep working when inputs go missing or get noisy."""

from typing import TYPE_CHECKING

from steadfit.lazy import exports

if TYPE_CHECKING:
    from steadfit import damage as damage
    from steadfit.errors import InputError as InputError
    from steadfit.errors import InputWarning as InputWarning
    from steadfit.robust.classifier import RobustClassifier as RobustClassifier
    from steadfit.robust.imputer import RobustImputer as RobustImputer
    from steadfit.robust.regressor import RobustRegressor as RobustRegressor
    from steadfit.scoring import predict_table as predict_table
    from steadfit.store import load as load
    from steadfit.store import save as save
    from steadfit.stress import stress_test as stress_test
    from steadfit.table import read_table as read_table
    from steadfit.table.events import last_in_window as last_in_window

__version__ = "0.2.0"

_HOMES = {
    "InputError": ".errors",
    "InputWarning": ".errors",
    "RobustClassifier": ".robust.classifier",
    "RobustImputer": ".robust.imputer",
    "RobustRegressor": ".robust.regressor",
    "damage": ".damage",
    "last_in_window": ".table.events",
    "load": ".store",
    "predict_table": ".scoring",
    "read_table": ".table",
    "save": ".store",
    "stress_test": ".stress",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = exports(__name__, _HOMES)
