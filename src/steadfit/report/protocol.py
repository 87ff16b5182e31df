"""The methods paragraph, for pasting into a paper."""

from steadfit.report.conditions import wording
from steadfit.report.reading import Reading
from steadfit.report.words import count, listed, percent

_SKILL = "Skill was 100 × (1 − log-loss / log-loss of predicting the observed class frequencies)."


def paragraph(reading: Reading) -> str:
    """Describe what was done, with the seed and versions that repeat it."""
    study = reading.study
    versions = ", ".join(f"{name} {version}" for name, version in study.versions.items())
    sentences = [
        _design(reading),
        _damages(reading),
        _metrics(reading),
        ("Skill was 100 × R²." if reading.regression else _SKILL) * ("skill" in reading.metrics),
        _uncertainty(reading),
        f"The random seed was {study.seed}. Software: {versions}.",
    ]
    return " ".join(filter(None, sentences))


def _design(reading: Reading) -> str:
    study, rows = reading.study, reading.rows_in_words
    how = {
        "split": f"on {rows} held out from training",
        "test table": f"on a separate test table of {rows}",
        "cross-validation": f"by {study.folds}-fold cross-validation on {rows}, pooling the "
        "out-of-fold predictions",
    }.get(study.design, f"on {rows}")
    weights = " All metrics used the rows' sampling weights." * study.weighted
    models = listed((f"“{model}”" for model in reading.models), 20)
    return (
        f"We assessed how well {models} predicted {study.target} from "
        f"{count(len(study.inputs), 'input')} when inputs were missing or of poor quality, "
        f"{how}.{weights}"
    )


def _damages(reading: Reading) -> str:
    parts = []
    for damage, conditions in reading.sweeps.items():
        words = wording(damage)
        factor, unit = (100, "%") if words.share else (1, " SD" * words.axis.endswith("SDs"))
        levels = [
            f"{factor * c.level:g}".replace("-", "−") for c in conditions if c.kind != "clean"
        ]
        name = words.heading.lower() if words.phrase else damage
        parts.append(f"{name} ({listed(levels, 20)}{unit})")
    kinds = [c.kind for c in reading.damaged]
    for kind, noun in (("panel", "panel"), ("column", "input")):
        if kind in kinds:
            parts.append(f"{count(kinds.count(kind), noun)} removed one at a time")
    parts += [f"testing {c.phrase}" for c in reading.damaged if c.kind in ("single", "subset")]
    if not parts:
        return "The test rows were not damaged."
    rows = reading.study.reference_rows
    source = count(rows, "training row") if rows else "the test rows"
    return (
        f"Without refitting, the test rows were scored as recorded and under "
        f"{count(len(kinds), 'damaged condition')}: {'; '.join(parts)}. Quantiles and standard "
        f"deviations (SD) for the damages came from {source}."
    )


def _metrics(reading: Reading) -> str:
    study = reading.study
    if "skill" not in reading.metrics:
        return "We measured the AUROC and AUPRC (average precision)." * bool(reading.metrics)
    if reading.regression:
        return (
            "We measured RMSE, MAE, R², bias (mean prediction minus mean outcome), the calibration "
            "slope and a loess calibration curve."
        )
    if not reading.binary:
        return (
            "We measured accuracy, log-loss, the Brier score, a loess calibration curve of the top "
            "class, and the AUROC, AUPRC (average precision) and calibration slope of each class "
            "against the rest, averaged over classes."
        )
    text = (
        "We measured the AUROC, AUPRC (average precision), log-loss, Brier score, ratio of "
        "observed to expected events, logistic calibration slope, calibration intercept (with the "
        "slope fixed at 1) and a loess calibration curve."
    )
    if study.threshold is not None:
        origin = "" if study.threshold_given else ", the prevalence"
        text += (
            " Sensitivity, specificity, net benefit and changed decisions were measured at a risk "
            f"of {percent(study.threshold, 1)}{origin}."
        )
    return text


def _uncertainty(reading: Reading) -> str:
    study = reading.study
    if not study.resamples:
        return "No intervals were computed."
    unit = "rows" if study.patients in (0, study.rows) else "patients, each with all their rows"
    text = (
        f"Intervals are {reading.confidence} percentile intervals from {study.resamples:,} "
        f"unstratified bootstrap resamples of {unit}, shared by all models and conditions. They "
        "cover the sampling of test rows, and not variation from training."
    )
    if tests := int(reading.result.comparisons["p"].notna().sum()):
        text += (
            " Models were compared within each family of conditions by a two-sided z-test on the "
            f"paired bootstrap standard error, with the Benjamini–Yekutieli correction over "
            f"{count(tests, 'comparison')}."
        )
    return text
