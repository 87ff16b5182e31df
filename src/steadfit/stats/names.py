"""What each metric is called, and which way is good."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    """How to present a metric.

    ``better`` is None where neither end is good: either ``ideal`` gives the best value, or the
    metric only describes. ``digits`` is None for a metric in the outcome's own unit.
    """

    label: str
    better: Literal["higher", "lower"] | None
    ideal: float | None = None
    digits: int | None = 3


METRICS = {
    "auroc": Metric("AUROC", "higher"),
    "auprc": Metric("AUPRC", "higher"),
    "log_loss": Metric("Log-loss", "lower"),
    "brier": Metric("Brier score", "lower"),
    "skill": Metric("Skill", "higher", digits=1),
    "accuracy": Metric("Accuracy", "higher"),
    "calibration_slope": Metric("Calibration slope", None, 1.0, 2),
    "calibration_intercept": Metric("Calibration intercept", None, 0.0, 2),
    "observed_over_expected": Metric("Observed / expected", None, 1.0, 2),
    "net_benefit": Metric("Net benefit", "higher"),
    "sensitivity": Metric("Sensitivity", "higher"),
    "specificity": Metric("Specificity", "higher"),
    "flipped": Metric("Decisions flipped", "lower"),
    "rmse": Metric("RMSE", "lower", digits=None),
    "mae": Metric("MAE", "lower", digits=None),
    "r2": Metric("R²", "higher"),
    "bias": Metric("Bias", None, 0.0, None),
    "coverage": Metric("Coverage", None),
}
