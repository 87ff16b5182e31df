import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from steadfit import InputError, limits
from steadfit.table import read_table, write_batches, write_table

FORMATS = ["csv", "tsv", "csv.gz", "jsonl", "json", "parquet", "xlsx"]
FORMULAS = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "=A1", "'=quoted", "{=A1}", "<r>x</r>"]
HARMLESS = ["-3", "-0.5", "-1e-05", "+", "++", "-", "it's", "'tis", "a,b;c", 'say "x"', "a\nb"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_round_trip(suffix, tmp_path):
    text = FORMULAS + HARMLESS
    rng, rows = np.random.default_rng(0), len(text)
    frame = pd.DataFrame(
        {
            "=name": text,
            "code": [f"{i:05d}" for i in range(rows)],
            "whole": rng.integers(-(10**12), 10**12, rows),
            "gapped": [12345678901.0, np.nan, *range(rows - 2)],
            "x": [np.nan, -np.inf, *rng.normal(size=rows - 2) * 10.0 ** np.arange(-9, rows - 11)],
            "flag": rng.random(rows) < 0.5,
            "maybe": pd.array([None] + [True, False] * (rows // 2), "boolean"),
            "day": pd.date_range("2024-01-01", periods=rows, unit="us"),
            "time": pd.date_range("2024-01-01", periods=rows, freq="97min", unit="us"),
        }
    )
    path = tmp_path / f"t.{suffix}"
    assert write_batches([frame[:0], frame[:5], frame[5:]], path) == rows
    # A sheet has no infinity, so that column is text there, with nine decimals.
    close = {"atol": 1e-8} if suffix == "xlsx" else {"check_exact": True}
    assert_frame_equal(read_table(path, verbatim=True), frame, **close)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_a_row_with_nothing_in_it_is_still_a_row(suffix, tmp_path):
    frame = pd.DataFrame({"id": [np.nan, 1, np.nan], "b": [np.nan, 2.5, np.nan]})
    write_table(frame, path := tmp_path / f"t.{suffix}")
    assert_frame_equal(read_table(path), frame)


def test_no_csv_cell_is_a_formula_and_numbers_are_untouched(tmp_path):
    write_table(pd.DataFrame({"=a": FORMULAS[:5] + HARMLESS, "b": -1.5}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=a", "b"]
    assert [row[0] for row in rows] == [f"'{cell}" for cell in FORMULAS[:5]] + HARMLESS
    assert {row[1] for row in rows} == {"-1.5"}


def test_text_is_text_in_a_workbook(tmp_path):
    cells = [*FORMULAS, "http://example.org", "00123", "12345678901234567"]
    write_table(pd.DataFrame({"=a": cells}), tmp_path / "t.xlsx")
    column = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(c.value, c.data_type, c.hyperlink) for c in column] == [
        (cell, "s", None) for cell in ["=a", *cells]
    ]


def test_standard_output(capsys):
    write_batches([pd.DataFrame({"a": [1], "b": ["é"]})] * 2, None)
    assert capsys.readouterr().out == "a,b\n1,é\n1,é\n"


def test_parquet_widens_a_type_that_changes_between_batches(tmp_path):
    batches = [
        {"n": [1], "gap": [np.nan], "c": pd.Categorical(["a"]), "same": [1]},
        {"n": [2.5], "gap": ["x"], "c": pd.Categorical(["b"]), "same": [2.0]},
        {"n": [3], "gap": [np.nan], "c": ["z"], "same": [3]},
    ]
    write_batches(map(pd.DataFrame, batches), tmp_path / "t.parquet")
    expected = {"n": [1, 2.5, 3], "gap": [None, "x", None], "c": list("abz"), "same": [1, 2, 3]}
    assert_frame_equal(pd.read_parquet(tmp_path / "t.parquet"), pd.DataFrame(expected))
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_failure_leaves_the_earlier_file(suffix, tmp_path):
    def batches():
        yield pd.DataFrame({"a": [1]})
        raise KeyboardInterrupt

    (path := tmp_path / f"t.{suffix}").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_batches(batches(), path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_refusals(tmp_path):
    with pytest.raises(InputError, match=r"\.dta files cannot be written"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / "t.dta")
    with pytest.raises(InputError, match="same columns"):
        write_batches([pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})], tmp_path / "t.csv")
    with pytest.raises(InputError, match="Excel sheet holds no more"):
        write_table(pd.DataFrame({"a": np.zeros(limits.SHEET_ROWS + 1)}), tmp_path / "t.xlsx")


def test_long_columns_that_repeat_are_written_exactly(tmp_path, monkeypatch):
    monkeypatch.setattr("pyarrow.cpu_count", lambda: 2)
    cells = np.tile([0.1 + 0.2, np.nan, 123456789012.0, -np.inf], 5000)
    write_table({"x": cells, "n": np.arange(20_000)}, path := tmp_path / "t.csv")
    spelled = ["0.30000000000000004", "", "123456789012", "-inf"]
    assert path.read_text().split() == ["x,n", *(f"{spelled[n % 4]},{n}" for n in range(20_000))]
