"""Tables of how the models perform."""

from collections.abc import Sequence

from steadfit.report.conditions import wording
from steadfit.report.deployment import against_rivals
from steadfit.report.page import Cell, Table
from steadfit.report.reading import Measured, Reading, written
from steadfit.report.words import BLANK, capital, number, p_value, percent
from steadfit.stats.names import METRICS
from steadfit.stress.result import CLEAN, OVERALL

Rows = list[Sequence[str | Cell] | str]
MOST_SINGLE_INPUTS = 100  # in the appendix, for each model


def family_name(family: str) -> str:
    """Return a family of conditions as a table names it."""
    names = {
        CLEAN: "As recorded",
        OVERALL: "Average of the families",
        "each panel": "Each panel absent",
        "each column": "Each input absent",
    }
    return names.get(family, capital(wording(family).heading))


def labels(metrics: Sequence[str]) -> list[str]:
    """Return the metrics' names as column heads."""
    return [METRICS[metric].label for metric in metrics]


def intervals(reading: Reading) -> str:
    """Return the sentence that explains a table's small print."""
    return f"Small print gives {reading.confidence} intervals."


def overview(reading: Reading) -> Table:
    """Each model as recorded, averaged over the damages, and at its worst."""
    first = "rmse" if reading.regression else "auroc"
    failed = set(reading.result.failures["model"])
    gaps = [c for c in reading.damaged if c.hides]
    worst = {"worst loss of inputs": gaps} if 0 < len(gaps) < len(reading.damaged) else {}
    worst["worst of all"] = reading.conditions
    rows: Rows = []
    for model in reading.models:
        cells = [reading.value(m, reading.clean, model).cell(m) for m in (first, "skill")]
        cells += [reading.families[model, OVERALL, m].cell(m) for m in (first, "skill")]
        for among in worst.values():
            at = None if model in failed else reading.worst(among, model)
            cells.append((reading.value("skill", at, model) if at else Measured()).cell("skill"))
        rows.append([model, *cells])
    names = [METRICS[first].label, "Skill"]
    columns = [f"{name}, {where}" for where in ("as recorded", "average") for name in names]
    blank = " Averages and worst cases are blank for a model that could not score every condition."
    return Table(
        f"The models at a glance. {intervals(reading)}",
        ["Model", *columns, *(f"Skill, {where}" for where in worst)],
        rows,
        footnote="The average gives equal weight to each family of conditions, of which the data "
        f"as recorded is one.{blank if failed else ''}",
    )


def single_conditions(reading: Reading) -> Table:
    """The damages that have one level, and so no curve."""
    metrics = [m for m in (reading.main, "skill", reading.calibration) if m in reading.metrics]
    singles = [c for c in reading.damaged if c.kind == "single"]
    rows: Rows = []
    for c in [reading.clean, *singles] if singles else []:
        rows.append(capital(c.phrase))
        for model in reading.models:
            rows.append([model, *(reading.value(m, c, model).cell(m) for m in metrics)])
    caption = f"Damages tested at one level. {intervals(reading)}"
    return Table(caption, ["Model", *labels(metrics)], rows, shown=8 * (len(reading.models) + 1))


def all_metrics(reading: Reading) -> Table:
    """Every metric under the conditions that the curves show."""
    rows: Rows = []
    for model in reading.models:
        rows.append(model)
        for metric in reading.metrics:
            found = [reading.value(metric, c, model) for c in reading.showcase]
            if any(measured.known for measured in found):
                rows.append([METRICS[metric].label, *(each.cell(metric) for each in found)])
    footnote = ""
    if reading.binary and reading.study.threshold is not None:
        footnote = (
            "Net benefit, sensitivity, specificity and flips are at a risk of "
            f"{percent(reading.study.threshold, 1)}."
        )
    return Table(
        f"Every metric under those conditions. {intervals(reading)}",
        ["Metric", *(capital(c.phrase) for c in reading.showcase)],
        rows,
        shown=rows.index(reading.models[1]) if len(reading.models) > 1 else None,
        footnote=footnote,
    )


def _compared(reading: Reading) -> list[str]:
    tested = set(reading.result.comparisons["metric"])
    return [m for m in ("rmse" if reading.regression else "auroc", "skill") if m in tested]


def wins(reading: Reading) -> Table:
    """Each model's skill in each family, and how many rivals it beats there."""
    frame = reading.result.wins
    frame = frame[frame["metric"] == reading.merit]
    tally = {(r.model, r.family): r for r in frame.itertuples()}
    rows: Rows = []
    for family in sorted(frame["family"].unique(), key=lambda name: name == OVERALL):
        cells = []
        for model in reading.models:
            skill = written(reading.merit, reading.families[model, family, reading.merit].value)
            found = tally.get((model, family))
            note = f"beats {found.beats} of {found.rivals}" if found and found.rivals else ""
            cells.append(Cell(skill, note, marked=bool(found and 0 < found.beats == found.rivals)))
        rows.append([family_name(family), *cells])
    return Table(
        f"{METRICS[reading.merit].label} averaged over each family of conditions, and how many "
        "rivals each model significantly beats there. Bold marks a model that beats them all.",
        ["Family", *reading.models],
        rows if len(reading.models) > 1 else [],
    )


def differences(reading: Reading) -> Table:
    """The subject minus each rival."""
    metrics, frame = _compared(reading), against_rivals(reading)
    found = {(r.rival, r.family, r.metric): r for r in frame.itertuples()}
    rows: Rows = []
    for family in sorted(frame["family"].unique(), key=lambda f: (f != OVERALL, f != CLEAN)):
        rows.append(family_name(family))
        for rival in reading.models[1:]:
            cells: list[str | Cell] = [rival]
            for metric in metrics:
                if r := found.get((rival, family, metric)):
                    gap = Measured(r.difference, r.low, r.high)
                    cells += [gap.cell(metric, True, bool(r.winner)), p_value(r.p_adjusted)]
                else:
                    cells += [BLANK, BLANK]
            rows.append(cells)
    return Table(
        f"Paired differences: “{reading.subject}” minus each rival. Bold ones are "
        f"significant after the Benjamini–Yekutieli correction. {intervals(reading)}",
        ["Rival", *(head for name in labels(metrics) for head in (name, "Adjusted p"))],
        rows,
        shown=2 * len(reading.models),
    )


def subgroups(reading: Reading) -> Table:
    """The subject in each subgroup, as recorded and under the typical damage."""
    damaged = reading.typical
    if damaged and damaged.damage not in set(reading.result.subgroups["damage"].unique()):
        damaged = None
    shown = [(reading.clean, m) for m in (reading.main, reading.calibration, "skill")]
    heads = labels([metric for _, metric in shown])
    if damaged:
        shown += [(damaged, reading.main), (damaged, "skill")]
        heads += [f"{name}, damaged" for name in labels([reading.main, "skill"])]
    counts = ["rows", "events"] if reading.binary else ["rows"]
    rows: Rows = []
    for variable, sizes in reading.result.subgroup_sizes.groupby("variable", sort=False):
        rows.append(variable)
        for size in sizes.to_dict("records"):
            key = (variable, size["group"], reading.subject)
            cells = [reading.subgroups[*key, *at[:2], m].cell(m) for at, m in shown]
            numbers = [*(number(size[name], 0) for name in counts), percent(size["missing"])]
            rows.append([size["group"], *numbers, *cells])
    notes = [f"Damaged means {damaged.phrase}."] if damaged else []
    notes.append(f"Groups of under {reading.study.smallest_group} patients are pooled or blank.")
    return Table(
        f"Results for “{reading.subject}” in each subgroup. {intervals(reading)}",
        ["Group", *map(capital, counts), "Values missing", *heads],
        rows,
        shown=24,
        footnote=" ".join(notes),
    )


def coverage(reading: Reading) -> Table:
    """Coverage and size of the subject's sets or intervals."""
    frame = reading.own(reading.result.coverage)
    names = {c[:2]: capital(c.phrase) for c in reading.conditions}
    shares = {"coverage": "Coverage", "worst_class": "In the least covered class"}
    if reading.regression:
        del shares["worst_class"]
    rows: Rows = [
        [
            names[r["damage"], r["level"]],
            *(percent(r[s], 1) for s in shares),
            number(r["size"], None),
        ]
        for r in frame.to_dict("records")
    ]
    size = "Mean width" if reading.regression else "Mean classes in a set"
    return Table("Coverage and size under each condition.", ["Condition", *shares.values(), size],
                 rows, shown=0)  # fmt: skip


def appendix(reading: Reading) -> list[Table]:
    """For each model, every metric under every condition."""
    failed = {(r.model, r.damage, r.level): r for r in reading.result.failures.itertuples()}
    tables = []
    for model in reading.models:
        singles = [c for c in reading.conditions if c.kind == "column"]
        singles.sort(key=lambda c: reading.value("skill", c, model).value)
        others = [c for c in reading.conditions if c.kind != "column"]
        rows: Rows = []
        for c in others + singles[:MOST_SINGLE_INPUTS]:
            failure = failed.get((model, c.damage, c.level))
            name = Cell(capital(c.phrase), f"{failure.reason} ({failure.error})" if failure else "")
            cells = [reading.value(m, c, model).cell(m) for m in reading.metrics]
            rows.append([name, percent(c.rate), *cells])
        footnote = ""
        if len(singles) > MOST_SINGLE_INPUTS:
            footnote = (
                f"Of {len(singles):,} single inputs, the {MOST_SINGLE_INPUTS} that cost most skill "
                "are listed. The result's table and JSON have them all."
            )
        columns = ["Condition", "Values changed", *labels(reading.metrics)]
        caption = f"Every condition, for “{model}”. {intervals(reading)}"
        tables.append(Table(caption, columns, rows, shown=0, footnote=footnote))
    return tables
