"""Findings for whoever deploys the model: its rivals, the inputs it needs, and whom it fails."""

from collections.abc import Callable, Iterator

import pandas as pd

from steadfit.report.conditions import panel_name
from steadfit.report.page import Finding
from steadfit.report.reading import Measured, Reading
from steadfit.report.robustness import MATERIAL, miscalibration
from steadfit.report.words import capital, count, listed, number, percent
from steadfit.stats.names import METRICS
from steadfit.stress.result import CLEAN, OVERALL

FEW_EVENTS = 100  # the usual least for a validation study
COVERAGE_ROOM = 0.03


def against_rivals(reading: Reading) -> pd.DataFrame:
    """Return the subject's comparisons, each turned to read subject minus rival."""
    frame = reading.result.comparisons
    back = frame[frame["rival"] == reading.subject]
    back = back.assign(
        model=back["rival"], rival=back["model"], difference=-back["difference"],
        low=-back["high"], high=-back["low"],
    )  # fmt: skip
    return pd.concat([reading.own(frame), back])


def rivals(reading: Reading) -> Iterator[Finding]:
    """Compare over all conditions; and as recorded, if the model loses there or that is all."""
    frame = against_rivals(reading).dropna(subset="p_adjusted")
    frame = frame[frame["metric"].isin([reading.merit, reading.main])]
    # A pair is judged on skill where both have it, and otherwise on AUROC.
    frame = frame.sort_values("metric", key=lambda metric: metric != "skill", kind="stable")
    frame = frame.drop_duplicates(["family", "rival"])
    overall, clean = (frame[frame["family"] == family] for family in (OVERALL, CLEAN))
    if len(overall):
        yield _verdict(reading, overall, "over all conditions")
    if len(clean):
        found = _verdict(reading, clean, "on the data as recorded")
        if found.concern or overall.empty:
            yield found


def _verdict(reading: Reading, rows: pd.DataFrame, where: str) -> Finding:
    won, lost = rows["winner"] == reading.subject, rows["winner"] == rows["rival"]
    verdicts = {"beats": won, "is beaten by": lost, "is not shown to differ from": ~won & ~lost}
    names = "“" + rows["rival"] + "”"
    claims = [
        f"{verb} {listed(names[these]) if len(rows) <= 3 else count(these.sum(), 'rival')}"
        for verb, these in verdicts.items()
        if these.any()
    ]
    merit = " or ".join("skill" if m == "skill" else "AUROC" for m in rows["metric"].unique())
    gaps = [
        f"{METRICS[r.metric].label} against “{r.rival}”: "
        f"{reading.quoted(r.metric, Measured(r.difference, r.low, r.high), True)}."
        for r in rows.sort_values("difference").head(3).itertuples()
    ]
    return Finding(
        f"In {merit} {where}, the model {'; it '.join(claims)}.",
        f"{' '.join(gaps)} Verdicts are corrected for many comparisons.",
        bool(lost.any()),
    )


def essential(reading: Reading) -> Iterator[Finding]:
    """Name the inputs and panels that it would miss most."""
    rows = reading.own(reading.result.importance).dropna(subset="lost")
    if rows.empty or not reading.value("skill", reading.clean).low > 0:
        return
    rows = rows.sort_values("lost", ascending=False)
    panel = rows["kind"] == "panel"
    rows = rows.assign(input=rows["input"].where(~panel, rows["input"].map(panel_name)))
    needed = rows[rows["essential"].astype(bool)]
    top = (needed if len(needed) else rows).iloc[0]
    lost = reading.quoted("skill", Measured(top["lost"], top["low"], top["high"]))
    detail = f"Losing {top['input']} costs {percent(top['share'])} of its skill, or {lost} points."
    if needed.empty:
        yield Finding("No single input or panel is shown to be essential.", detail)
        return
    if len(needed) > 3:
        detail += (
            f" In all, {len(needed):,} inputs or panels each cost over "
            f"{percent(1 - reading.study.keep)}."
        )
    yield Finding(f"The model depends most on {listed(needed['input'][:3])}.", detail)


def smallest(reading: Reading) -> Iterator[Finding]:
    """Say how few inputs keep its skill."""
    total = len(reading.study.inputs)
    for row in reading.own(reading.result.smallest).itertuples():
        if not (0 < row.count < total and row.full_skill > 0 and row.low > 0):
            continue
        skill = reading.quoted("skill", Measured(row.skill, row.low, row.high))
        cost = ""
        if pd.notna(row.cost):
            cost = f" They cost {number(row.cost, None)}, against {number(row.full_cost, None)}."
        kept = "about all" if row.kept >= 0.995 else percent(row.kept)
        yield Finding(
            f"With {row.count:,} of its {total:,} inputs, the model keeps {kept} of its skill.",
            f"They are {listed(row.inputs, 8)}.{cost} On rows not used to choose them, skill is "
            f"{skill}, against {number(row.full_skill, 1)} with every input.",
        )


def subsets(reading: Reading) -> Iterator[Finding]:
    """Say whether retraining for a named set of inputs would help."""
    rows = reading.own(reading.result.subsets)
    rows = rows[rows["metric"] == "skill"].dropna(subset="gap_low")
    for row in rows.sort_values("gap").head(2).itertuples():
        gap = Measured(row.gap, row.gap_low, row.gap_high)
        claim = "retraining is not shown to help"
        if gap.excludes(0):
            claim = f"a retrained model does {'better' if row.gap < 0 else 'worse'}"
        yield Finding(
            f"With only the inputs of “{row.subset}”, {claim}.",
            f"Skill is {number(row.value, 1)}, against {number(row.retrained, 1)} when retrained "
            f"on them: a difference of {reading.quoted('skill', gap, True)}.",
            gap.high < 0 and -row.gap > MATERIAL * abs(row.retrained),
        )


def subgroups(reading: Reading) -> Iterator[Finding]:
    """Name the subgroups that it serves worst, if the evidence singles any out."""
    sizes = reading.result.subgroup_sizes
    groups = list(sizes.loc[~sizes["suppressed"].astype(bool), ["variable", "group"]].to_numpy())

    def each(metric: str) -> list[Measured]:
        return [reading.subgroups[*g, reading.subject, CLEAN, 0, metric] for g in groups]

    def where(place: int) -> str:
        return "where {} is {}".format(*groups[place])

    main, level = each(reading.main), each(reading.calibration)
    if sum(m.known for m in main) < 2:
        return
    real = reading.supported(level, METRICS[reading.calibration].ideal or 0)
    off = [(*miscalibration(reading, m), n) for n, m in enumerate(level) if real[n]]
    off = [found for found in off if found[1] > MATERIAL]
    if off:
        claim, _, place = max(off, key=lambda found: found[1])
        detail = f"{reading.named(reading.calibration, level[place])}."
        detail += f" {len(off):,} of {len(groups):,} subgroups are miscalibrated." * (len(off) > 1)
        yield Finding(capital(f"{where(place)}, {claim}."), detail, True)

    # Groups of one variable hold different rows, so the errors of two of them add in squares.
    pairs, gaps = [], []
    for a, low in enumerate(main):
        for b, high in enumerate(main):
            if groups[a][0] == groups[b][0] and low.value < high.value:
                margin = ((low.high - low.value) ** 2 + (high.value - high.low) ** 2) ** 0.5
                gap = high.value - low.value
                pairs.append((a, b))
                gaps.append(Measured(gap, gap - margin, gap + margin))
    apart = [n for n, differs in enumerate(reading.supported(gaps, 0)) if differs]
    if apart:
        a, b = pairs[max(apart, key=lambda n: gaps[n].low)]
        verb = "explains less" if reading.regression else "discriminates less well"
        yield Finding(
            f"The model {verb} {where(a)} than where it is {groups[b][1]}.",
            f"{reading.named(reading.main, main[a])}, against "
            f"{reading.quoted(reading.main, main[b])}. A different case mix alone can do this.",
            True,
        )
    elif not off and any(m.low <= m.high for m in main):
        values = sorted(m.value for m in main if m.known)
        yield Finding(
            "No subgroup is shown to be served worse.",
            f"{METRICS[reading.main].label} runs from {number(values[0], 3)} to "
            f"{number(values[-1], 3)} over {len(values):,} groups. Small groups can hide a "
            "real difference.",
        )


def declared(reading: Reading) -> Iterator[Finding]:
    """Say whether telling the model the size of noise helps."""
    silent = {c.level: c for c in reading.damaged if c.damage == "noise"}
    told = [c for c in reading.damaged if c.damage == "declared noise" and c.level in silent]
    if not told:
        return
    at = max(told, key=lambda c: c.level)
    known, unknown = reading.value("skill", at), reading.value("skill", silent[at.level])
    if known.low > unknown.high:  # stricter than a paired test, which the result does not hold
        yield Finding(
            "Declaring how noisy the inputs are recovers skill.",
            f"{capital(silent[at.level].phrase)}, skill is {reading.quoted('skill', known)} if the "
            f"model is told its size, and {reading.quoted('skill', unknown)} if not.",
        )


def coverage(reading: Reading) -> Iterator[Finding]:
    """Say how often its sets or intervals hold the truth."""
    rows = reading.own(reading.result.coverage).dropna(subset="coverage")
    if rows.empty:
        return
    conditions = {c[:2]: c for c in reading.conditions}
    at = [conditions[key] for key in zip(rows["damage"], rows["level"], strict=True)]
    rows = rows.assign(phrase=[c.phrase for c in at], gaps=[c.hides or c.kind == CLEAN for c in at])
    nominal, lowest = rows["nominal"].iloc[0], rows.loc[rows["coverage"].idxmin()]
    gaps = rows[rows["gaps"]] if rows["gaps"].sum() > 1 else rows
    what, size = ("intervals", "width") if reading.regression else ("sets", "size")

    def span(column: str, write: Callable[[float], str]) -> str:
        return " to ".join(dict.fromkeys(map(write, gaps[column].agg(["min", "max"]))))

    detail = f"Their mean {size} is {span('size', lambda value: number(value, None))}."
    if gaps["worst_class"].notna().any():
        detail += f" The least covered class has {span('worst_class', percent)}."
    least = reading.quoted("coverage", Measured(*lowest[["coverage", "low", "high"]]))
    headline = (
        f"{'As inputs go missing, the' if gaps['gaps'].all() else 'The'} {percent(nominal)} "
        f"prediction {what} hold the truth for {span('coverage', percent)} of rows"
    )
    concern = lowest["high"] < nominal - COVERAGE_ROOM
    if concern and lowest.name not in gaps.index:
        headline += f"; {lowest['phrase']}, for {percent(lowest['coverage'])}"
    yield Finding(
        f"{headline}.", f"{detail} Coverage is lowest {lowest['phrase']}: {least}.", concern
    )


def sample_size(reading: Reading) -> Iterator[Finding]:
    """Warn of a test set that is too small to show much."""
    study = reading.study
    fewest = min(study.classes.values(), default=study.patients or study.rows)
    if fewest < FEW_EVENTS:
        what = "test patient" if reading.regression else "test row"
        yield Finding(
            "The test set is small, so real problems may go undetected.",
            f"There {'is' if fewest == 1 else 'are'} {count(fewest, what)}"
            f"{'' if reading.regression else ' in the rarest class'}; a validation usually asks "
            f"for at least {FEW_EVENTS}.",
            True,
        )
