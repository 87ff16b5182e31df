"""Findings on how good the model is, and what damage does to it."""

from collections.abc import Iterator

from steadfit.report.conditions import Condition
from steadfit.report.page import Finding
from steadfit.report.reading import Measured, Reading, written
from steadfit.report.words import capital, count, listed, number, percent
from steadfit.stats.names import METRICS

MATERIAL = 0.1  # a miscalibration smaller than this share is reported, but not as a concern
# The yardstick knows the test rows' own mean, so every constant model lies just below a skill of 0.
HARMFUL = -0.1
_FRACTIONS = {"a fifth": 1 / 5, "a quarter": 1 / 4, "a third": 1 / 3, "half": 1 / 2}
_FRACTIONS |= {"two thirds": 2 / 3, "three quarters": 3 / 4}


def no_model(reading: Reading) -> str:
    """Name the yardstick that skill is measured from."""
    what = {"binary": "average risk", "multiclass": "class frequencies", "regression": "average"}
    return f"giving everyone the {what[reading.study.task]}"


def baseline(reading: Reading) -> Iterator[Finding]:
    """Say how well the model does on the rows as recorded."""
    main, skill = (reading.value(metric, reading.clean) for metric in (reading.main, "skill"))
    if not main.known:
        return
    extra = {"regression": "mae", "multiclass": "accuracy"}.get(reading.study.task)
    shown = [
        m for m in (reading.main, extra, "skill") if m and reading.value(m, reading.clean).known
    ]
    numbers = [reading.named(m, reading.value(m, reading.clean)) for m in shown]
    detail = ". ".join(numbers[: 2 if reading.regression else 3]) + "."
    if reading.binary and main.low > 0.5:
        claim = f"ranks a case above a non-case in {percent(main.value)} of pairs"
    elif reading.regression and main.low > 0:
        claim = f"explains {percent(main.value)} of the variation"
    elif skill.low > 0:
        accuracy = reading.value("accuracy", reading.clean)
        claim = f"picks the right class for {percent(accuracy.value)} of rows"
    else:
        verdict = "does worse than" if skill.high < HARMFUL else "is not shown to beat"
        yield Finding(f"The model {verdict} {no_model(reading)}.", detail, True)
        return
    if skill.high < HARMFUL:
        claim += f", but its risks are worse than {no_model(reading)}"
    yield Finding(f"The model {claim}.", detail, skill.high < HARMFUL)


def miscalibration(reading: Reading, measured: Measured) -> tuple[str, float]:
    """Put a miscalibration in words, and give its size as a share."""
    value = measured.value
    if reading.regression:
        size = abs(value) / (reading.value("rmse", reading.clean).value or 1)
        side = "high" if value > 0 else "low"
        return f"predictions are {number(abs(value), None)} too {side} on average", size
    if not reading.binary:
        return _spread(value)
    if value <= 0.5:
        return f"risk is overestimated{f' {number(1 / value, 1)}-fold' if value else ''}", 1 - value
    if value < 1:
        return f"risk is overestimated by {percent(1 / value - 1)}", 1 - value
    share = 1 - 1 / value
    near = [f"about {name}" for name, size in _FRACTIONS.items() if abs(share - size) < 0.02]
    return f"risk is underestimated by {near[0] if near else percent(share)}", share


def _spread(slope: float) -> tuple[str, float]:
    """Put a calibration slope in words. Slopes from 0.8 to 1.25 count as a small error."""
    size = (1 - min(slope, 1 / slope) if slope > 0 else 1) / 2
    degree = "" if size > MATERIAL else "a little "
    return f"predictions are {degree}too {'extreme' if slope < 1 else 'close to the average'}", size


def _evidence(reading: Reading, at: Condition) -> str:
    measured = reading.value(reading.calibration, at)
    text = f"{reading.named(reading.calibration, measured)}."
    one_draw = "random columns" not in at.damage  # a mean of ratios gives no mean risk
    if reading.binary and one_draw and (rate := reading.study.prevalence) and measured.value:
        mean = percent(rate / measured.value, 1)
        return f"Average predicted risk is {mean}, against {percent(rate, 1)} observed. {text}"
    return text


def calibration(reading: Reading) -> Iterator[Finding]:
    """Say whether its predictions can be taken at face value there."""
    metric = reading.calibration
    level, slope = (reading.value(name, reading.clean) for name in (metric, "calibration_slope"))
    if not level.low <= level.high:
        return
    claims, detail, size = [], _evidence(reading, reading.clean), 0.0
    if level.excludes(METRICS[metric].ideal or 0):
        claim, size = miscalibration(reading, level)
        claims.append(claim)
    if metric != "calibration_slope" and slope.known:
        detail += f" {reading.named('calibration_slope', slope)}; 1 is ideal."
        if slope.excludes(1):
            claim, steepness = _spread(slope.value)
            claims.append(claim)
            size = max(size, steepness)
    claim = ", and ".join(claims) or "overall, no miscalibration is detected"
    yield Finding(f"{capital(claim)}.", detail, size > MATERIAL)


def _ranking_loss(reading: Reading, at: Condition) -> Finding:
    before, after = reading.value("auroc", reading.clean), reading.value("auroc", at)
    change = reading.change("auroc", at)
    claim = "no change in discrimination is detected"
    if change.excludes(0):
        claim = f"the model discriminates {'better' if change.value > 0 else 'less well'}"
    return Finding(
        f"{at.phrase}, {claim}.",
        f"AUROC goes from {number(before.value, 3)} to {number(after.value, 3)}, a change of "
        f"{reading.quoted('auroc', change, True)}.",
        change.high < 0 and not after.low > 0.5,
    )


def _loss(reading: Reading, at: Condition) -> Finding:
    if reading.merit != "skill":
        return _ranking_loss(reading, at)
    before, after = reading.value("skill", reading.clean), reading.value("skill", at)
    change = reading.change("skill", at)
    if after.high < HARMFUL:
        claim = f"the model does worse than {no_model(reading)}"
    elif change.high < 0 and before.low > 0 and after.low > 0:
        claim = f"the model keeps {percent(after.value / before.value)} of its skill"
    elif change.high < 0:
        claim = f"the model loses skill, and is not shown to beat {no_model(reading)}"
    elif change.low > 0:
        claim = "the model gains skill"
    elif change.low <= change.high:
        claim = "no loss of skill is detected"
    else:
        claim = f"skill is {number(after.value, 1)}, with no interval"
    metric = "rmse" if reading.regression else "auroc"
    start, end = (written(metric, reading.value(metric, c).value) for c in (reading.clean, at))
    detail = (
        f"Skill goes from {number(before.value, 1)} to {number(after.value, 1)}, a change of "
        f"{reading.quoted('skill', change, True)}. {METRICS[metric].label} goes from {start} to "
        f"{end}."
    )
    concern = after.high < HARMFUL or (change.high < 0 and not after.low > 0)
    return Finding(f"{at.phrase}, {claim}.", detail, concern)


def typical(reading: Reading) -> Iterator[Finding]:
    """Say what a typical damage costs."""
    if reading.typical and reading.value(reading.merit, reading.typical).known:
        found = _loss(reading, reading.typical)
        yield found._replace(headline=capital(found.headline))


def worst(reading: Reading) -> Iterator[Finding]:
    """Name the worst loss from gaps, and the worst of all if wrong values cause a greater one."""
    gaps = [c for c in reading.damaged if c.hides]
    worst_gap, overall = reading.worst(gaps), reading.worst(reading.damaged)
    cases = [(overall, reading.damaged, "At worst", "")]
    if worst_gap is not overall:
        cases.insert(0, (worst_gap, gaps, "At the worst loss of inputs", " that hide values"))
    for at, among, start, kind in cases:
        if at is None or at is reading.typical:
            continue
        headline, detail, concern = _loss(reading, at)
        skills = [skill for c in among if (skill := reading.value("skill", c)).known]
        tried = f"{len(skills):,} conditions{kind}"
        if len(skills) > 1 and (harmful := sum(skill.high < HARMFUL for skill in skills)):
            detail += f" Skill is clearly below 0 in {harmful:,} of {tried}."
        elif len(skills) > 1 and all(skill.low > 0 for skill in skills):
            detail += f" Skill stays clearly above 0 in all {tried}."
        yield Finding(f"{start}, {headline}", detail, concern)


def drift(reading: Reading) -> Iterator[Finding]:
    """Name the worst miscalibration that an absent input causes, and the worst of the rest."""
    metric = reading.calibration
    values = [reading.value(metric, c) for c in reading.damaged]
    real = reading.supported(values, METRICS[metric].ideal or 0)
    clean = reading.value(metric, reading.clean)
    least = max(MATERIAL, miscalibration(reading, clean)[1]) if clean.known else MATERIAL
    drifts = [
        (*miscalibration(reading, value), c)
        for c, value, off in zip(reading.damaged, values, real, strict=True)
        if off
        and reading.change(metric, c).excludes(0)
        and miscalibration(reading, value)[1] > least
    ]
    for absent in (True, False):
        alike = [d for d in drifts if (d[2].kind in ("panel", "column")) == absent]
        if alike:
            claim, _, at = max(alike, key=lambda one: (one[1], one[2].kind == "panel"))
            detail = _evidence(reading, at)
            if len(alike) > 1:
                kind = "inputs or panels whose loss" if absent else "conditions in which damage"
                detail += f" It is the worst of {len(alike):,} {kind} harms calibration."
            yield Finding(capital(f"{at.phrase}, {claim}."), detail, True)


def failures(reading: Reading) -> Iterator[Finding]:
    """Name the models that could not score some conditions."""
    for model, failed in reading.result.failures.groupby("model", sort=False):
        gaps = (failed["reason"] == "cannot score gaps").any()
        who = "The model" if model == reading.subject else f"“{model}”"
        yield Finding(
            f"{who} cannot score {'rows with missing values' if gaps else 'some damaged tables'}.",
            f"It gave no usable predictions in {len(failed):,} of "
            f"{count(len(reading.conditions), 'condition')}; those are blank in this report.",
            model == reading.subject,
        )


def decisions(reading: Reading) -> Iterator[Finding]:
    """Say how many decisions the typical damage changes."""
    at, study = reading.typical, reading.study
    if at is None or not (flipped := reading.value("flipped", at)).known:
        return
    detail = f"{reading.named('flipped', flipped)}."
    if reading.binary:
        origin = "" if study.threshold_given else " (the prevalence, as no threshold was given)"
        detail = f"Acting on a risk of {percent(study.threshold, 1)} or more{origin}, " + listed(
            f"{metric} goes from {percent(reading.value(metric, reading.clean).value)} to "
            f"{percent(reading.value(metric, at).value)}"
            for metric in ("sensitivity", "specificity")
        ) + f". {detail}"  # fmt: skip
    what = "decisions" if reading.binary else "predicted classes"
    yield Finding(capital(f"{at.phrase}, {percent(flipped.value)} of {what} change."), detail)
