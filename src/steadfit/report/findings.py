"""What a stress test found, in plain words. A headline says only what its interval supports."""

import textwrap
from typing import Any

from steadfit.report import deployment, robustness
from steadfit.report.page import Finding
from steadfit.report.reading import Reading
from steadfit.report.robustness import no_model
from steadfit.report.words import count, percent, printable
from steadfit.stress.result import StressResult

_PLAIN = str.maketrans("−“”", '-""')  # for consoles with an old code page
_THEMES = {
    "On the data as recorded": (
        robustness.baseline,
        robustness.calibration,
        deployment.subgroups,
        deployment.sample_size,
    ),
    "When inputs go missing or get worse": (
        robustness.failures,
        robustness.typical,
        robustness.decisions,
        robustness.worst,
        robustness.drift,
        deployment.declared,
        deployment.coverage,
    ),
    "Choosing a model and its inputs": (
        deployment.rivals,
        deployment.essential,
        deployment.smallest,
        deployment.subsets,
    ),
}


def findings(reading: Reading) -> dict[str, list[Finding]]:
    """Return the findings about the first model, in reading order under their headings."""
    found = {
        theme: [finding for write in writers for finding in write(reading)]
        for theme, writers in _THEMES.items()
    }
    return {theme: items for theme, items in found.items() if items}


def summary(result: StressResult, width: int = 88) -> str:
    """Return the findings as text for a terminal. A concern starts with "!"."""
    reading = Reading(result)

    def wrapped(text: str, start: str = "") -> str:
        indents: dict[str, Any] = {"initial_indent": start, "subsequent_indent": " " * len(start)}
        return textwrap.fill(printable(text), width, break_on_hyphens=False, **indents)

    lines = [wrapped(f"Model: {reading.subject}. {setting(reading)}")]
    for theme, items in findings(reading).items():
        lines += ["", theme.upper()]
        for headline, detail, concern in items:
            lines += [wrapped(headline, "! " if concern else "- "), wrapped(detail, "    ")]
    lines += ["", wrapped(skill_in_words(reading))]
    return "\n".join(lines).rstrip().translate(_PLAIN)


def setting(reading: Reading) -> str:
    """Say what was predicted, and on which rows it was measured."""
    study, rows = reading.study, reading.rows_in_words
    if reading.binary:
        aim = f"{study.target} = {study.event}".removeprefix("outcome = ")
        share = f"{'weighted ' * study.weighted}{percent(study.prevalence, 1)}"
        rows += f", with {count(study.classes[str(study.event)], 'event')} ({share})"
    else:
        classes = "" if reading.regression else f" ({len(study.classes)} classes)"
        aim = f"{study.target}{classes}"
    how = {
        "split": "on a held-out set of",
        "test table": "on a separate test table of",
        "cross-validation": f"by {study.folds}-fold cross-validation on",
    }.get(study.design, "on")
    return f"Outcome: {aim}. Measured {how} {rows}."


def skill_in_words(reading: Reading) -> str:
    """Define skill for the task at hand, if any model has it."""
    if "skill" not in reading.metrics:
        return ""
    error = "squared error" if reading.regression else "log-loss"
    return (
        f"Skill is the percentage of {error} saved against {no_model(reading)}: 100 is perfect, "
        "0 is no better, and below 0 is worse."
    )
