import json
import shlex
import shutil
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from typer.testing import CliRunner

from steadfit import RobustClassifier, save
from steadfit.cli import app
from steadfit.damage import SiteProfile

# Writes what R's write.csv would: quoted row names, and NA for a row with a gap.
SCRIPT = """
import csv, math, sys
with open(sys.argv[1]) as given, open(sys.argv[2], "w") as answer:
    print('"","x"', file=answer)
    for number, row in enumerate(csv.DictReader(given), 1):
        risk = 1 / (1 + math.exp(-float(row["a"]))) if row["a"] else "NA"
        print(f'"{number}",{risk}', file=answer)
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("stress"), np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.normal(size=400), "b": rng.normal(size=400)}).round(4)
    rows["site"] = np.repeat(["north", "south"], 200)
    rows["died"] = np.where(rows.a + rows.b / 2 + rng.normal(size=400) > 0, "yes", "no")
    rows.to_csv(folder / "rows.csv", index=False)
    rows[["b", "site"]].to_csv(folder / "new.csv", index=False)
    train = rows[:200]
    line = make_pipeline(SimpleImputer(), LogisticRegression()).fit(train[["b", "a"]], train.died)
    joblib.dump(line, folder / "line.pkl")
    save(
        RobustClassifier(effort="fast").fit(train[["a", "b"]], train.died), folder / "risk.steadfit"
    )
    (folder / "my score.py").write_text(SCRIPT)
    (folder / "stress_rule.py").write_text("def risk(X):\n    return (X.a.fillna(0) + 9) / 18\n")
    return folder


@pytest.fixture
def run(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda line, *more: CliRunner().invoke(app, [*line.split(), *more])


ROWS = "rows.csv --target died --where site=south --sites site --resamples 20"
LINE = f"stress line.pkl {ROWS} --trust-pickle"


def read(name):
    return json.loads(Path(name).read_text())


def test_every_kind_of_model_is_scored(run):
    command = f"R={shlex.quote(sys.executable)} -S 'my score.py' {{input}} {{output}}"
    done = run(
        f"stress risk.steadfit {ROWS} --rival line.pkl --trust-pickle --rival stress_rule:risk "
        "--damage without=a --damage noise=1 --json out.json",
        *("--rival", command),
    )
    assert done.exit_code == 0, done.output
    out, rows = read("out.json"), pd.read_csv("rows.csv")[200:]
    assert list(out["models"]) == ["risk", "line", "risk (2)", "R"]
    clean = pd.DataFrame(out["table"]).query("damage == 'clean' and metric == 'auroc'").value
    assert clean.iloc[2:].tolist() == pytest.approx([roc_auc_score(rows.died, rows.a)] * 2)
    assert [(it["model"], it["damage"]) for it in out["failures"]] == [("R", "without a")]
    assert (out["study"]["event"], out["study"]["inputs"]) == ("yes", ["a", "b"])


def test_training_rows_subsets_costs_and_a_site(run):
    done = run(
        f"{LINE} --train rows.csv --train-where site=north --subset rural=b --cost a=3 --cost b=1 "
        "--site new.csv --damage clean --threshold 0.2 --json out.json"
    )
    assert done.exit_code == 0, done.output
    out = read("out.json")
    assert [it["damage"] for it in out["conditions"]] == ["clean", "like the site", "only rural"]
    assert out["subsets"][0]["retrained"] > 0.5
    assert out["smallest"][0]["full_cost"] == 4
    assert (out["study"]["reference_rows"], out["study"]["threshold"]) == (200, 0.2)


@pytest.mark.parametrize(
    ("limit", "status", "words"),
    [
        ("--fail-under 0.5", 0, "Passed"),
        ("--fail-under 0.75", 3, "without a: AUROC is 0."),
        ("--fail-under auroc@clean=0.75", 0, "Passed"),
        ("--fail-over brier@overall=0.01", 3, "overall: Brier score"),
        ("--fail-under brier=0.2", 1, "Use --fail-over"),
        ("--fail-under auroc@noise=0.5", 1, "was not run"),
        ("--fail-under r2=0.5", 1, "was not measured"),
    ],
)
def test_limits_gate_a_release(run, limit, status, words):
    done = run(f"{LINE} --damage without=a --resamples 0 {limit}")
    assert (done.exit_code, words in done.output) == (status, True), done.output


def test_a_condition_that_cannot_be_scored_fails_the_gate_and_the_results_are_still_written(run):
    rows = pd.read_csv("rows.csv")
    joblib.dump(LogisticRegression().fit(rows[["a"]], rows.died), "line.pkl")
    done = run(f"{LINE} --damage without=a --fail-under 0.1 --json out.json")
    assert (done.exit_code, "could not be measured" in done.output) == (3, True)
    assert len(read("out.json")["failures"]) == 1


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("line.pkl", "--trust-pickle"),
        ("nothing.steadfit", "no model file"),
        ("stress_rule.py:odds", "has no 'odds'"),
        ("score {input}", "needs both"),
        ("score < {input} > {output}", "not run by a shell"),
        ("./no-such-program {input} {output}", "cannot be run"),
        (f"{shlex.quote(sys.executable)} -S -c 1/0 {{input}} {{output}}", "ZeroDivisionError"),
    ],
)
def test_a_model_that_cannot_be_used_gets_one_message(run, model, words):
    sys.modules.pop("stress_rule", None)
    done = run("stress", model, *ROWS.split())
    assert (done.exit_code, words in done.output) == (1, True), done.output


def test_a_repeating_patient_stops_the_run_until_it_is_named(run):
    pd.read_csv("rows.csv").assign(patient=np.arange(400) // 2).to_csv("rows.csv", index=False)
    assert "Name it with --group" in run(f"{LINE} --damage clean").output
    assert run(f"{LINE} --damage clean --group patient --json out.json").exit_code == 0
    assert read("out.json")["study"]["patients"] == 100


def test_an_output_may_not_replace_an_input(run):
    assert "one of this command's inputs" in run(f"{LINE} --json line.pkl").output


def test_check_reports_costs_and_writes_a_profile(run, tmp_path):
    done = run("check risk.steadfit new.csv --profile site.json --json out.json")
    assert (done.exit_code, "Absent: 'a'" in done.stdout) == (0, True), done.output
    assert read("out.json")["cost"]["lost"] > 5
    profile = SiteProfile.from_json((tmp_path / "site.json").read_text())
    assert {name: it.recorded for name, it in profile.columns.items()} == {"a": 0, "b": 400}
    measured = run("check line.pkl new.csv --trust-pickle --train rows.csv --target died --strict")
    assert (measured.exit_code, "95% interval" in measured.stdout) == (3, True), measured.output
    assert run("check risk.steadfit rows.csv --strict").exit_code == 0


def test_many_numbered_sites_are_not_cut_into_quartiles(run):
    rows = pd.read_csv("rows.csv")
    rows.assign(site=100 + rows.index % 13).to_csv("rows.csv", index=False)
    line = "stress line.pkl rows.csv --target died --sites site --resamples 20 --trust-pickle"
    assert run(f"{line} --json out.json").exit_code == 0
    assert len({row["group"] for row in read("out.json")["subgroups"]}) == 13
