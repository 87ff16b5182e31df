import io
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from steadfit import RobustImputer, load, read_table, save
from steadfit.cli import streaming


@pytest.fixture(scope="module")
def model(ward):
    return load(ward.model)


@pytest.fixture
def predict(cli, ward, tmp_path):
    def run(rows, *words, code=0):
        rows.to_csv(file := tmp_path / "new.csv", index=False)
        result = cli("predict", ward.model, file, *words, code=code)
        text = io.StringIO(result.stdout)
        table = pd.read_csv(text, dtype={"mrn": str, "far_out": str}) if result.stdout else None
        return table, result.stderr

    return run


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(streaming, "_BATCH_ROWS", 100)


def risk(model, rows, **options):
    return model.predict_proba(rows, **options)[:, list(model.classes_).index("died")]


def test_each_row_gets_its_identifier_and_the_risk_of_the_event(predict, ward, model):
    table, said = predict(ward.rows.iloc[:, ::-1])
    assert list(table) == ["mrn", "probability", "probability_of", "inputs_missing", "far_out"]
    assert list(table["mrn"]) == list(ward.rows["mrn"])
    assert set(table["probability_of"]) == {"died"}
    assert list(table["inputs_missing"]) == list(ward.rows["creatinine"].isna())
    np.testing.assert_allclose(table["probability"], risk(model, ward.rows), atol=1e-9)
    assert said == "Scored 400 rows; probability is the chance that outcome is died.\n"


def test_batches_change_nothing_and_share_one_warning(predict, ward, model, small_batches):
    rows = ward.rows.assign(smoker=ward.rows["smoker"].mask(ward.rows.index % 50 == 0, "pipe"))
    table, said = predict(rows)
    assert said.count("Warning") == 1
    assert "8 cells in column 'smoker'" in said
    with pytest.warns(UserWarning, match="pipe"):
        np.testing.assert_allclose(table["probability"], risk(model, rows), atol=1e-6)


def test_no_rows_give_only_the_header(predict, ward):
    table, _ = predict(ward.rows[:0], "--level", 0.9, "--explain")
    assert table.empty
    assert {"probability", "set", "measure_next_1"} <= set(table)


def test_quality_options_are_the_librarys(predict, ward, model):
    rows = ward.rows.assign(age_sd=np.linspace(0, 30, 400))
    table, _ = predict(rows, "--unavailable", "creatinine", "--error-sd", "age=age_sd")
    expected = risk(model, rows, error_sd={"creatinine": np.inf, "age": "age_sd"})
    np.testing.assert_allclose(table["probability"], expected, atol=1e-9)
    assert np.abs(expected - risk(model, rows)).max() > 0.1


def test_a_sites_own_code_for_a_gap(predict, ward, model):
    table, _ = predict(ward.rows.fillna({"creatinine": -999}), "--missing", "-999")
    np.testing.assert_allclose(table["probability"], risk(model, ward.rows), atol=1e-9)


def test_sets_and_explanations(predict, ward, model):
    rows = ward.rows[:60]
    table, _ = predict(rows, "--level", 0.9, "--explain")
    sets = ["; ".join(model.classes_[chosen]) for chosen in model.predict_set(rows, 0.9)]
    assert list(table["set"].fillna("")) == sets
    assert list(table["measure_next_1"] == "creatinine") == list(rows["creatinine"].isna())
    # Age raises the risk of the class that the table reports, which here is the first class.
    assert np.corrcoef(table["contribution_age"], rows["age"])[0, 1] > 0.7


@pytest.mark.parametrize(
    ("column", "convert"),
    [("creatinine", lambda x: x * 88.4), ("temperature", lambda x: x * 1.8 + 32)],
)
def test_wrong_units_stop_and_each_remedy_works(predict, ward, model, column, convert):
    rows = ward.rows.assign(**{column: convert(ward.rows[column])})
    table, said = predict(rows, code=1)
    assert table is None
    assert "new.csv" in said
    remedy = shlex.split(re.search(r"--rescale \S+", said)[0])
    table, _ = predict(rows, *remedy)
    np.testing.assert_allclose(table["probability"], risk(model, ward.rows), atol=0.02)
    assert table["far_out"].isna().all()
    table, _ = predict(rows, "--unavailable", column)
    expected = risk(model, ward.rows, error_sd={column: np.inf})
    np.testing.assert_allclose(table["probability"], expected, atol=1e-9)
    table, _ = predict(rows, "--accept", column)
    assert list(table["far_out"] == column) == list(rows[column].notna())


def test_units_that_go_wrong_later_leave_the_earlier_output(predict, ward, tmp_path, small_batches):
    (out := tmp_path / "out.csv").write_text("earlier")
    rows = ward.rows.assign(creatinine=ward.rows["creatinine"] * 88.4)
    predict(pd.concat([ward.rows[:100], rows, rows, rows]), "--out", out, code=1)
    assert out.read_text() == "earlier"


def test_an_odd_start_is_flagged_but_does_not_stop_the_file(predict, ward, small_batches):
    odd = ward.rows[:100].assign(creatinine=ward.rows["creatinine"][:100] * 88.4)
    rows = pd.concat([odd, ward.rows, ward.rows], ignore_index=True)
    table, said = predict(rows)
    assert list(table["mrn"]) == list(rows["mrn"])
    assert list(table["far_out"] == "creatinine") == list(rows["creatinine"] > 20)
    assert f"{odd['creatinine'].count()} rows have a value far outside" in said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--level", 90], "between 0 and 1"),
        (["--rescale", "smoker=2"], "numeric input"),
        (["--rescale", "age=88,4"], "takes a factor"),
        (["--error-sd", "age=nowhere"], "nowhere"),
        (["--unavailable", "height"], "no such column"),
        (["--id", "nhs"], "no such column"),
        (["--out", "out.docx"], "cannot be written"),
    ],
)
def test_bad_options_get_one_message(predict, ward, words, message):
    table, said = predict(ward.rows, *words, code=1)
    assert (table, said.count("\n")) == (None, 1)
    assert message in said


def test_the_input_is_never_the_output(cli, ward):
    assert "inputs" in cli("predict", ward.model, ward.file, "--out", ward.file, code=1).stderr


def test_a_model_that_predicts_nothing_is_refused(cli, ward, tmp_path):
    save(RobustImputer(effort="fast").fit(ward.rows[["age", "creatinine"]]), tmp_path / "imputer")
    assert "predicts no outcome" in cli("predict", tmp_path / "imputer", ward.file, code=1).stderr


def test_a_parquet_folder_is_scored_in_order(cli, ward, model, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "_HELD_CELLS", 1500)
    (folder := tmp_path / "parts").mkdir()
    rows = ward.rows.assign(age=ward.rows["age"].mask(ward.rows.index % 100 == 0, 900))
    for number in range(11):
        rows[40 * number : 40 * (number + 1)].to_parquet(folder / f"part-{number}.parquet")
    result = cli("predict", ward.model, folder, "--out", tmp_path / "out.parquet", "--jobs", 2)
    table = read_table(tmp_path / "out.parquet")
    assert list(table["mrn"]) == list(rows["mrn"])
    assert "4 in 'age'" in result.stderr
    normal = rows["age"] < 900
    np.testing.assert_allclose(table["probability"][normal], risk(model, rows[normal]), atol=1e-6)

    rows.assign(creatinine=rows["creatinine"] * 88.4).to_parquet(folder / "part-11.parquet")
    for number in range(10):
        (folder / f"part-{number}.parquet").unlink()
    assert "--rescale" in cli("predict", ward.model, folder, code=1).stderr


def test_a_real_process_reads_a_pipe_and_never_imports_torch(ward):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "steadfit", "predict", ward.model, "/dev/stdin"],
        input=ward.file.read_text(),
        capture_output=True,
        text=True,
        check=True,
    )
    assert len(done.stdout.splitlines()) == 401
    assert "torch" not in {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_recalibrate_matches_a_sicker_sites_rate_and_keeps_the_order(cli, ward, model, tmp_path):
    sicker = ward.rows["outcome"].mask(ward.rows.index % 3 == 0, "died")
    rows = ward.rows.assign(outcome=sicker, creatinine=ward.rows["creatinine"] * 88.4)
    rows.to_csv(file := tmp_path / "site.csv", index=False)
    words = ("recalibrate", ward.model, file, "--out", tmp_path / "new")
    assert "--rescale" in cli(*words, code=1).stderr
    result = cli(*words, "--rescale", "creatinine=1/88.4")
    before, after = risk(model, ward.rows), risk(load(tmp_path / "new"), ward.rows)
    rate = (sicker == "died").mean()
    assert rate - before.mean() > 0.15
    assert after.mean() == pytest.approx(rate, abs=0.005)
    assert f"{rate:.1%} observed" in result.stdout
    assert (np.diff(after[np.argsort(before)]) >= -1e-12).all()


def test_unlabelled_rows_recentre_as_the_library_does(cli, ward, model, tmp_path):
    rows = ward.rows.drop(columns="outcome").assign(age=ward.rows["age"] + 6)
    rows.to_csv(file := tmp_path / "site.csv", index=False)
    cli("recalibrate", ward.model, file, "--unlabelled", "--out", tmp_path / "new")
    after = risk(load(tmp_path / "new"), rows)
    np.testing.assert_allclose(after, risk(load(ward.model).recentre(rows), rows))
    assert after.mean() > risk(model, rows).mean()


def test_bands_and_classes_that_look_like_limits_stay_categories(cli, ward, tmp_path):
    rows = ward.rows.assign(
        age=pd.cut(ward.rows["age"], [0, 55, 75, 200], labels=["<55", "55-75", ">75"]).astype(str),
        outcome=ward.rows["outcome"].map({"died": ">30", "survived": "<30"}),
    )
    rows.to_csv(train := tmp_path / "train.csv", index=False)
    words = ("--target", "outcome", "--id", "mrn", "--effort", "fast")
    cli("fit", train, *words, "--out", tmp_path / "model")
    old = rows[rows["age"] == ">75"].assign(seen="01/02/2024")
    old.to_csv(new := tmp_path / "new.csv", index=False)
    result = cli("predict", tmp_path / "model", new)
    table = pd.read_csv(io.StringIO(result.stdout))
    assert "Warning" not in result.stderr
    assert set(table["probability_of"]) == {">30"}
    expected = load(tmp_path / "model").predict_proba(old)[:, 1]
    np.testing.assert_allclose(table["probability"], expected, atol=1e-9)


def test_jobs_also_holds_the_threads_that_read_and_write(cli, ward, monkeypatch):
    counts = []
    monkeypatch.setattr("pyarrow.cpu_count", lambda: 8)
    monkeypatch.setattr("pyarrow.set_cpu_count", counts.append)
    cli("predict", ward.model, ward.file, "--jobs", 1)
    assert counts == [1]
