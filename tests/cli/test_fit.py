import html
import io
import re
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest

from steadfit import RobustClassifier, load, read_table
from steadfit.cli import demo, fitting
from steadfit.damage import LikeSite, SiteProfile
from steadfit.table import Schema


class Reached(BaseException):
    """Carries what a fit was about to be given."""


@pytest.fixture
def fit(cli, ward, tmp_path):
    def run(*words, rows=ward.rows, target="outcome", code=0):
        rows.to_csv(file := tmp_path / "train.csv", index=False)
        out = tmp_path / "out.steadfit"
        return cli("fit", file, "--target", target, "--out", out, *words, code=code)

    return run


@pytest.fixture
def plan(fit, monkeypatch):
    """Run the command up to the fit, and return the estimator and the table."""

    def stop(model, table):
        raise Reached(model, table)

    def run(*words, **settings):
        monkeypatch.setattr(fitting, "fitted", stop)
        with pytest.raises(Reached) as reached:
            fit(*words, **settings)
        return reached.value.args

    return run


def test_the_command_fits_the_model_that_python_fits(ward):
    X, y = ward.rows.drop(columns=["mrn", "outcome"]), ward.rows["outcome"]
    expected = RobustClassifier(effort="fast").fit(X, y).predict_proba(X)
    np.testing.assert_allclose(load(ward.model).predict_proba(X), expected, atol=1e-9)


def test_options_choose_rows_and_columns(plan, ward):
    rows = ward.rows.assign(unit=np.arange(400) % 4, w=2.5, visit=np.arange(400) // 2)
    rows.loc[:7, "outcome"] = [None, "unknown"] * 4
    model, table = plan(
        *("--id", "MRN", "--drop", "temperature", "--where", "unit=0,1.0", "--where", "unit=2"),
        *("--where", "smoker!=Former", "--weight", "w", "--group", "visit", "--sites", "unit"),
        *("--missing", "outcome=unknown", "--missing", "-9", "--categorical", "age"),
        *("--panel", "kidney=creatinine,age", "--seed", 7, "--device", "cpu"),
        rows=rows,
    )
    kept = rows[8:].query("unit < 3 and smoker != 'former'")
    assert list(table.X) == ["age", "creatinine", "smoker"]
    assert list(table.frame["mrn"]) == list(kept["mrn"])
    assert list(table.sites) == list(kept["unit"])
    assert (table.weight == 2.5).all()
    assert model.panels == {"kidney": ["creatinine", "age"]}
    assert (model.categorical, model.random_state, model.device) == (["age"], 7, "cpu")
    assert model.missing["creatinine"] == ["-9"]


def test_quality_columns_come_along_with_the_chosen_features(plan, ward):
    rows = ward.rows.assign(age_sd=1.5, assay=["old", "new"] * 200)
    model, table = plan(
        *("--features", "age,creatinine,temperature", "--grade", "creatinine=assay"),
        *("--error-sd", "age=age_sd", "--error-sd", "temperature=0.2"),
        rows=rows,
    )
    assert list(table.X) == ["age", "creatinine", "temperature", "age_sd", "assay"]
    assert model.error_sd == {"age": "age_sd", "temperature": 0.2}
    assert model.grades == {"creatinine": "assay"}


@pytest.mark.parametrize("form", ["rows", "profile"])
def test_a_site_is_given_as_rows_or_as_a_profile(plan, ward, tmp_path, form):
    theirs = ward.rows[["age", "temperature", "smoker"]]
    if form == "rows":
        theirs.to_csv(site := tmp_path / "site.csv", index=False)
    else:
        (site := tmp_path / "site.json").write_text(SiteProfile.of(theirs).to_json())
    model, table = plan("--id", "mrn", "--site", site)
    assert isinstance(model.rehearse, LikeSite)
    assert list(model.rehearse.fit(table.X).kept_) == [1, 0, 1, 1]


@pytest.mark.parametrize(
    ("method", "target", "name"),
    [("mfcl", "outcome", "MFCLClassifier"), ("dfcn", "creatinine", "DFCNRegressor")],
)
def test_a_method_takes_its_own_settings(plan, method, target, name):
    words = ("--method", method, "--set", "preset=paper", "--set", "hidden=[8,4]")
    model, _ = plan("--id", "mrn", *words, target=target)
    assert (type(model).__name__, model.preset, model.hidden) == (name, "paper", [8, 4])


@pytest.mark.parametrize(
    ("change", "words", "expected"),
    [
        (lambda r: r.assign(billed=r.outcome == "died"), [], ["train.csv", "--drop billed"]),
        (lambda r: r.assign(age=r.age.mask(r.index < 30, -999)), [], ["--missing age=-999"]),
        (lambda r: r.assign(mrn=list(r.mrn[:200]) * 2), ["--id", "mrn"], ["--group mrn"]),
        (lambda r: r.assign(outcome="died"), [], ["train.csv", "one class"]),
        (lambda r: r, ["--drop", "creatinin"], ["train.csv", "Did you mean 'creatinine'"]),
        (lambda r: r, ["--where", "smoker=pipe"], ["No row matches"]),
        (lambda r: r, ["--error-sd", "age=-1"], ["0 or more"]),
        (lambda r: r, ["--method", "dfcn", "--effort", "fast"], ["no use for --effort"]),
        (lambda r: r, ["--set", "speed=1"], ["'speed'", "'effort'"]),
        (lambda r: r, ["--report", "no/such/folder.html"], ["no folder"]),
    ],
)
def test_bad_input_stops_and_leaves_the_earlier_model(fit, ward, tmp_path, change, words, expected):
    (earlier := tmp_path / "out.steadfit").write_text("earlier")
    result = fit(*words, rows=change(ward.rows), code=1)
    assert result.stderr.count("Error:") == 1
    assert "Fitting" not in result.stderr
    assert all(part in result.stderr for part in expected), result.stderr
    assert earlier.read_text() == "earlier"


def test_training_rows_are_refused_as_test_rows(fit, tmp_path):
    words = ("--test", tmp_path / "train.csv", "--test-where", "smoker=never")
    assert "are also training rows" in fit(*words, code=1).stderr


def test_keep_lets_a_leak_through_without_a_warning(fit, ward, tmp_path):
    rows = ward.rows.assign(billed=ward.rows.outcome == "died")
    result = fit("--id", "mrn", "--keep", "billed", "--effort", "fast", rows=rows)
    assert "Warning" not in result.stderr
    assert "billed" in load(tmp_path / "out.steadfit").schema_.names


def test_keep_restores_what_only_looks_like_an_identifier_but_no_patient_number(
    fit, ward, tmp_path
):
    rows = ward.rows.assign(
        index=np.arange(400),
        comment=["seen twice", "seen once"] * 200,
        patient=np.arange(400) // 2,
    )
    words = ("--id", "mrn", "--keep", "index,comment,patient", "--effort", "fast")
    assert "'patient' looks like a patient number" in fit(*words, rows=rows).stderr
    schema = load(tmp_path / "out.steadfit").schema_
    assert [column.kind for column in schema.columns[-2:]] == ["numeric", "categorical"]
    assert list(schema.left_out) == ["patient"]
    assert len(Schema.infer(rows, exclude=["mrn"], quiet=True).left_out) == 3


SCRIPT, FORMULA = "<script>alert(1)</script>", "=HYPERLINK(1)"


@pytest.fixture(scope="module")
def private(cli, ward, tmp_path_factory):
    """A fit, with its report, to a table full of things that must not get out."""
    rng, folder = np.random.default_rng(1), tmp_path_factory.mktemp("private")
    words = ["".join(rng.choice(list("bcdfghjklm"), 9)) for _ in range(1200)]
    rows = ward.rows.assign(
        name=[f"Q{word}" for word in words[:400]],
        note=[f"seen by {a} after {b}" for a, b in zip(words[400:800], words[800:], strict=True)],
        marker=rng.normal(500, 50, 400).round(7),
        ward=["Leprosarium"] + [SCRIPT, FORMULA, "'; DROP TABLE t; --"] * 133,
        outcome=ward.rows.outcome.replace({"died": f"{FORMULA} died"}),
    ).rename(columns={"age": SCRIPT, "creatinine": FORMULA})
    rows[:300].to_csv(folder / "train.csv", index=False)
    rows[300:].to_csv(folder / "test.csv", index=False)
    result = cli(
        *("fit", folder / "train.csv", "--target", "outcome", "--id", "mrn", "--effort", "fast"),
        *("--test", folder / "test.csv", "--out", folder / "model", "--report", folder / "page"),
    )
    return rows, words, folder, result


def test_neither_the_model_nor_the_report_holds_a_row_an_identifier_or_free_text(private):
    rows, words, folder, _ = private
    with zipfile.ZipFile(folder / "model") as archive:
        model = b"".join(map(archive.read, archive.namelist()))
    secrets = {*rows["mrn"], *rows["name"], *words, "Leprosarium", *map(str, rows["marker"])}
    assert b"marker" in model
    for content in (model, (folder / "page").read_bytes()):
        assert not secrets & set(re.findall(r"\d+\.\d+|\w+", content.decode("latin-1")))
    assert not any(value.tobytes() in model for value in rows["marker"].to_numpy())


def test_hostile_names_stay_text_in_the_report_and_in_a_workbook(cli, private):
    import openpyxl

    _, _, folder, result = private
    page = (folder / "page").read_text(encoding="utf-8")
    assert SCRIPT not in page
    assert html.escape(SCRIPT) in page
    assert "AUROC" in result.stdout

    words = ("predict", folder / "model", folder / "test.csv", "--id", f"ward,{FORMULA}")
    cli(*words, "--out", folder / "out.xlsx")
    cells = [cell for row in openpyxl.load_workbook(folder / "out.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells if FORMULA in str(cell.value)} == {"s"}
    written = pd.read_csv(io.StringIO(cli(*words).stdout), header=None, dtype=str)
    assert not written.stack().str.startswith("=").any()


def test_the_demo_leaves_a_model_a_report_and_predictions(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "fit", partial(demo.fit, effort="fast"))
    result = cli("demo", "--out", tmp_path / "demo")
    model = load(tmp_path / "demo" / "demo.steadfit")
    assert list(model.classes_) == ["benign", "malignant"]
    assert "<svg" in (tmp_path / "demo" / "demo-report.html").read_text(encoding="utf-8")
    for biopsy in read_table(tmp_path / "demo" / "demo-new-biopsies.csv")["biopsy"]:
        assert f"\n{biopsy},0." in result.stdout
