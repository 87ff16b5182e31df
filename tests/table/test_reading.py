import csv
import gzip
import io
import json
import os
import threading

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from steadfit import InputError, InputWarning
from steadfit.table import Schema, delimited, parquet_parts, read_batches, read_table

pytestmark = pytest.mark.filterwarnings("error::steadfit.InputWarning")


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def patients(rng, rows=30):
    frame = pd.DataFrame(
        {
            "id": [f"{i:05d}" for i in rng.permutation(rows)],
            "age": rng.integers(18, 95, rows),
            "ferritin µg": rng.lognormal(7, 1, rows).round(1) + 0.01,
            "pH": rng.normal(7.4, 0.1, rows).round(3),
            "base excess": rng.normal(0, 4, rows).round(2),
            "ward": rng.choice(["Süd", "a, b", 'the "new" one', "None", "x;y", "#1"], rows),
            "seen": np.datetime64("2023-12-25", "us") + np.arange(rows) * np.timedelta64(9, "D"),
            "smoker": rng.random(rows) < 0.5,
        }
    ).round({"ferritin µg": 2})
    for name in ("pH", "ward", "seen"):
        frame.loc[rng.integers(1, rows), name] = None
    return frame[rng.permutation(frame.columns)]


def in_dialect(frame, rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    separator, newline = pick(",", ";", "\t", "|"), pick("\n", "\r\n", "\r")
    group, point = pick(("", "."), (",", "."), ("", ","), (".", ","), ("\u00a0", ","))
    dates = pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y")
    gap, case = pick("", "NA", "N/A", "null", "?", ".", "-"), pick(str, str.upper, str.lower)

    def spell(name, cell):
        if pd.isna(cell):
            return pick("", "NA") if name == "ward" else gap
        if isinstance(cell, float):
            return f"{cell:,}".translate({ord(","): group, ord("."): point})
        if isinstance(cell, bool):
            return case(str(cell))
        return cell.strftime(dates) if isinstance(cell, pd.Timestamp) else cell

    tail, width = pick([], [], [""]), frame.shape[1]
    rows = [[spell(*pair) for pair in row.items()] + tail for row in frame.to_dict("records")]
    rows.insert(rng.integers(len(rows)), [])
    above = pick([], [], [["Ward audit, spring"], []], [["Export"] + [""] * (width - 1)])
    below = pick([], [[]], [[""] * width] * 2)
    text = io.StringIO()
    quoting = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    writer = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    writer.writerows([*above, [*frame.columns, *pick([], tail)], *rows, *below])
    return text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))


@pytest.mark.parametrize("seed", range(40))
def test_any_dialect_reads_back_the_same_whole_or_in_batches(seed, tmp_path):
    rng = np.random.default_rng(seed)
    frame, packed = patients(rng), seed % 5 == 0
    content, path = in_dialect(frame, rng), tmp_path / ("t.csv.gz" if packed else "t.csv")
    path.write_bytes(gzip.compress(content) if packed else content)
    assert_frame_equal(read_table(path), frame)
    if seed % 4 == 0:
        assert_frame_equal(pd.concat(read_batches(path, 11)), frame)


@pytest.mark.parametrize("suffix", ["xlsx", "jsonl", "json", "parquet", "dta"])
def test_files_that_pandas_writes(suffix, tmp_path):
    frame = patients(np.random.default_rng(0)).set_axis(list("abcdefgh"), axis=1)
    path = tmp_path / f"t.{suffix}"
    if "json" in suffix:
        frame.to_json(path, orient="records", lines=suffix == "jsonl", date_format="iso")
    elif suffix == "dta":
        frame.to_stata(path, write_index=False, version=118)
        frame = frame.astype(dict.fromkeys(frame.select_dtypes(bool), int))
    else:
        getattr(frame, "to_excel" if suffix == "xlsx" else "to_parquet")(path, index=False)
    assert_frame_equal(read_table(path), frame, check_dtype=suffix != "dta")
    edited = read_table(path)
    edited.iloc[0] = edited.iloc[1]  # no column is a read-only view of Arrow's memory
    assert_frame_equal(pd.concat(read_batches(path, 7)), frame, check_dtype=suffix != "dta")


def test_stata_labels_on_all_codes_or_on_some(tmp_path):
    frame = pd.DataFrame({"sex": [1, 2] * 20, "age": [-9, *range(30, 69)]})
    labels = {"sex": {1: "M", 2: "F"}, "age": {-9: "Refused"}}
    frame.to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    read = pd.concat(read_batches(tmp_path / "t.dta", 25))
    with pytest.warns(InputWarning, match="Refused"):
        values = Schema.infer(read).encode(read).values
    assert read["sex"].tolist() == ["M", "F"] * 20
    np.testing.assert_array_equal(values[:, 1], [np.nan, *range(30, 69)])


@pytest.mark.parametrize("suffix", ["bz2", "zst"])
def test_other_compression(suffix, tmp_path):
    with pa.output_stream(tmp_path / f"t.tsv.{suffix}") as stream:
        stream.write("a\tb\n1\té\n".encode())
    assert read_table(tmp_path / f"t.tsv.{suffix}").to_dict("list") == {"a": [1], "b": ["é"]}


def test_sas_transport(read):
    def card(kind, numbers="0" * 30):
        return f"HEADER RECORD*******{kind:8}HEADER RECORD!!!!!!!{numbers}  ".encode()

    def variable(number, kind, name):
        start = np.array([kind, 0, 8, number], ">i2").tobytes() + name.ljust(56).encode()
        return (start + bytes(8) + b" " * 8 + bytes(7) + bytes([8 * number - 8])).ljust(140, b"\0")

    when = "01JAN24:00:00:00"
    content = b"".join(
        [
            card("LIBRARY"),
            f"{'SAS':8}{'SAS':8}{'SASLIB':8}{'9.4':40}{when}{when:80}".encode(),
            card("MEMBER", "000000000000000001600000000140"),
            card("DSCRPTR"),
            f"{'SAS':8}{'T':8}{'SASDATA':8}{'9.4':40}{when}{when:80}".encode(),
            card("NAMESTR", "000000000200000000000000000000"),
            (variable(1, 1, "X") + variable(2, 2, "SEX")).ljust(320),
            card("OBS"),
            b"\x41\x18" + bytes(6) + b"F       " + bytes(8) + b"M       ",  # 1.5 and 0
            (b"." + bytes(7) + b"F       ") * 2,
            b"\x41\x20" + bytes(6) + b"M       ",
        ]
    )
    frame = read(content, "t.xpt")
    np.testing.assert_array_equal(frame["X"], [1.5, 0, np.nan, np.nan, 2])
    assert frame["SEX"].tolist() == list("FMFFM")


def test_long_columns_are_typed_on_several_threads(read, monkeypatch):
    monkeypatch.setattr("pyarrow.cpu_count", lambda: 2)
    frame = read("a;b;c\n" + "1,5;x;2\n" * 20_000)
    frame.iloc[0] = frame.iloc[1]
    assert frame.drop_duplicates().to_dict("list") == {"a": [1.5], "b": ["x"], "c": [2]}


def test_a_fault_met_while_reading_ahead_is_named(read, monkeypatch):
    monkeypatch.setattr("pyarrow.cpu_count", lambda: 2)
    with pytest.raises(InputError, match="Row 202 has 3 fields"):
        read("a,b\n" + "1,2\n" * 200 + "1,2,3\n")


def test_late_cells_decide_for_every_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 1)
    rows = ["7;1.200;01/02/2024;3;x"] * 9000 + ["007;1.200,5;25/02/2024;0,4;café"]
    (path := tmp_path / "t.csv").write_bytes("\n".join(["a;b;c;d;e", *rows]).encode("cp1252"))
    batches = list(read_batches(path, 4000))
    assert [len(batch) for batch in batches] == [4000, 4000, 1001]
    assert batches[0].iloc[0].tolist() == ["7", 1200.0, pd.Timestamp("2024-02-01"), 3.0, "x"]
    assert batches[2].loc[9000].tolist()[::4] == ["007", "café"]
    assert batches[0].dtypes.equals(batches[2].dtypes)


def test_lab_columns_are_numbers_unless_verbatim(read):
    content = "crp;ef\n<0,1;55%\nhemolyzed;60,5%\n" + "".join(f"{i},5;{i}%\n" for i in range(10))
    with pytest.warns(InputWarning, match="1 cell in column 'crp' .'hemolyzed'"):
        typed = read(content)
    np.testing.assert_array_equal(typed[:3], [[0.1, 55], [np.nan, 60.5], [0.5, 0]])
    kept = read(content, verbatim=True)
    assert kept[:2].to_numpy().tolist() == [["<0.1", "55%"], ["hemolyzed", "60.5%"]]
    with pytest.warns(InputWarning, match="hemolyzed"):
        np.testing.assert_array_equal(Schema.infer(kept).encode(kept).values, typed)


@pytest.mark.parametrize(
    "cells",
    [["00123", "45"], ["12345678901234567891", "2"], ["1.10", "1.1"], ["1e5", "2"], ["7", "X"]],
)
def test_identifiers_stay_as_written(read, cells):
    assert (
        read("patient_id,x\n" + "".join(f"{c},1\n" for c in cells))["patient_id"].tolist() == cells
    )


def test_a_category_reads_the_same_in_a_one_row_file(read):
    for level in ("None", "-", "<30", "?"):
        assert read(f"pain,x\n{level},1\n")["pain"].tolist() == [level]
    assert read("pain,x\nNone,1\n2,1\n")["pain"].tolist() == ["None", "2"]


def test_utf8_with_few_words_is_not_taken_for_windows_1252(read):
    rows = [f"{i},2024-02-02 06:13:00,Base excess,−{i}.87\n" for i in range(1, 40)]
    assert read("id,time,signal,value\n" + "".join(rows))["value"][0] == -1.87


def test_chosen_columns(read):
    frame = read("Age ,code,z\n1,1.50,3\n", columns=["age", "code", "absent"], text=["CODE"])
    assert frame.to_dict("list") == {"Age": [1], "code": ["1.50"]}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1\n2\n", {"x": [1, 2]}),
        ("x\n4,5\n3,25\n", {"x": [4.5, 3.25]}),
        ("full name\nJo Bo\n", {"full name": ["Jo Bo"]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a,b", {"a": [], "b": []}),
        ("a;b\n1,5;2,5\n", {"a": [1.5], "b": [2.5]}),
        ('a, b\n1, "x, y"\n', {"a": [1], "b": ["x, y"]}),
        ("sep=;\na;b,c\n1;2\n", {"a": [1], "b,c": [2]}),
        (",a\n0,5\n1,6\n", {"Unnamed: 0": [0, 1], "a": [5, 6]}),
        ("0,1\n5,6\n", {"0": [5], "1": [6]}),
        ("id,2019,2020\nx,5,6\n", {"id": ["x"], "2019": [5], "2020": [6]}),
        ("Title\na,b\nx,y\n", {"a": ["x"], "b": ["y"]}),
        ("Exported,2024-01-01,\n,,\na,b,c\n1,2,3\n", {"a": [1], "b": [2], "c": [3]}),
        ("Site:,Leeds\n\na,b\n1,2\n", {"a": [1], "b": [2]}),
        ("Labs,Labs,Vitals,Vitals\na,b,c,d\n1,2,3,4\n", {"a": [1], "b": [2], "c": [3], "d": [4]}),
        ("a,b\n#N/A,1\n# x,2\n", {"a": ["#N/A", "# x"], "b": [1, 2]}),
        ('a,b\n1,"x\ny"\n  \n2,5" tall\n', {"a": [1, 2], "b": ["x\ny", '5" tall']}),
        ('a,sg\n"1,2",1.020\n', {"a": [1.2], "sg": [1.02]}),
        ("a;n\n1,2;1.020\n", {"a": [1.2], "n": [1020]}),
        (
            "a,b,,\n5,M,x,y\n6,M,,\n",
            {"a": [5, 6], "b": ["M", "M"], "Unnamed: 2": ["x", -1], "Unnamed: 3": ["y", -1]},
        ),
        ("sex,grade\nF,C\nM,1\nM,2\n", {"sex": ["F", "M", "M"], "grade": ["C", "1", "2"]}),
        ("phone,b\n+4412345678,+1\n", {"phone": ["+4412345678"], "b": [1]}),
        ("a,b\n1,2,\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        ("sex,age\nM,1\nTotal,1\nTotal,2\n", {"sex": ["M", "Total", "Total"], "age": [1, 1, 2]}),
        ("sex,grade\nM,-\nF,2\n", {"sex": ["M", "F"], "grade": [-1, 2]}),
        ("id,a\n1,2\n,\n3,4\n", {"id": [1, 3], "a": [2, 4]}),
    ],
)
def test_layouts(read, content, expected):
    assert read(content).astype(object).fillna(-1).to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "rows", "remark"),
    [
        ("age,crp\nyears,mg/L\n1,2\n3,4\n", 2, "row of units"),
        ("a,b\n,-\n1,2\n3,4\n", 2, "row of units"),
        ("ward,n\na,1\nb,2\nTotal,3\n", 2, "totals"),
        ("a,b\n1,2\n,\n3,4\n", 3, "Kept 1 row with no values"),
        ("a;b\n1,234;2\n", 1, "decimal marks"),
    ],
)
def test_judgements_are_reported(read, content, rows, remark):
    with pytest.warns(InputWarning, match=remark):
        assert len(read(content)) == rows


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("a,b\n1,2\n\n3\n4,5\n", "t.csv", "t.csv: Row 4 has 1 field, but the header has 2"),
        ("T\na,b\n" + "1,2\n" * 200 + "1,2,3\n", "t.csv", "Row 203 has 3 fields"),
        ("a,b,c\n1,2\n1,2\n1,2,3\n", "t.csv", "Row 2 has 2 fields"),
        ("a,b\n1,x,y\n2,z\n3,z\n", "t.csv", "Row 2 has 3 fields"),
        ("a,b\nw,x,y\n2,z\n3,z\n", "t.csv", "Row 2 has 3 fields"),
        ('a,b\n1,"x\n2,y\n3,z\n', "t.csv", "Row 2 opens a quotation mark"),
        ('a,b\n1,"x\n2,"y\n3,z\n', "t.csv", "Row 2 opens a quotation mark"),
        ("a,b,a\n1,2,3\n", "t.csv", "duplicate column names: 'a'"),
        ("a,a\n1,2\n", "t.csv", "duplicate column names: 'a'"),
        ("63,1,145\n67,1,160\n", "t.csv", "no header"),
        ("", "t.csv", "empty"),
        ("\n\n", "t.csv", "empty"),
        (gzip.compress(b"a,b\n" + b"1,2\n" * 999)[:-12], "t.csv.gz", "cannot be read"),
        ('{"a": 1}\n{"a": \n', "t.jsonl", "Row 2 is not valid JSON"),
        ("PAR1 cut short", "t.parquet", "cannot be read"),
        ("PK\x03\x04 cut short", "t.xlsx", "cannot be read"),
        ("junk" * 99, "t.dta", "cannot be read"),
        ("junk" * 99, "t.sas7bdat", "cannot be read"),
        ("x", "t.sav", "save it as CSV"),
    ],
)
def test_faults_are_named(read, content, name, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name)


def test_no_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: There is no such file"):
        read_table(tmp_path / "gone.csv")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["a,b\n1,2\n3,4\n"], daemon=True).start()
    assert [batch.sum().sum() for batch in read_batches(pipe, 1)] == [3, 7]


def test_workbook_with_a_title_a_cover_sheet_and_a_late_limit(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("data")
    rows = [[f"{i:04d}", i + 1 / 3, "None" if i else "Mild", 1 / 3] for i in range(1100)]
    for row in [["Audit"], [], ["id", "crp", "pain", "x"], *rows, [], ["9", "<0.1", "NA", 2]]:
        sheet.append([None, *row])
    book.save(path := tmp_path / "t.xlsx")
    with pytest.warns(InputWarning, match="Read sheet 'data' and not 'Sheet'"):
        frame = read_table(path)
    assert frame.shape == (1101, 4)
    assert frame.loc[1].tolist() == ["0001", pytest.approx(4 / 3), "None", 1 / 3]
    assert frame.loc[1100, "crp"] == 0.1
    assert_frame_equal(read_table(path, sheet="data"), frame)


def test_json_with_late_keys_nesting_and_mixed_types(read, tmp_path):
    records = [{"a": 1.234, "b": "4,5"}] * 1500 + [{"a": "<0.1", "lab": {"k": 4}, "ok": True}]
    frame = read("\n".join(map(json.dumps, records)), "t.jsonl")
    assert frame.loc[0, ["a", "b"]].tolist() == [1.234, 4.5]
    assert frame.loc[1500, ["a", "lab.k", "ok"]].tolist() == [0.1, 4, True]
    assert_frame_equal(pd.concat(read_batches(tmp_path / "t.jsonl", 1000)), frame)


@pytest.mark.parametrize("orient", ["columns", "split", "table", "list"])
def test_json_documents(read, orient):
    frame = pd.DataFrame({"a": [1.5, 2.5], "b": ["x", "y"]})
    lists = json.dumps(frame.to_dict("list"))
    document = lists if orient == "list" else frame.to_json(orient=orient)
    assert_frame_equal(read(document, "t.json")[["a", "b"]], frame)


def test_partitioned_parquet(tmp_path):
    for site, part, x in [("007", 10, [3.5]), ("007", 2, [1, 2]), ("B%20x", 0, [4])]:
        (folder := tmp_path / f"site={site}").mkdir(exist_ok=True)
        frame = pd.DataFrame({"x": x}, pd.Index([part] * len(x), name="id"))
        frame.to_parquet(folder / f"part.{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    expected = {"x": [1, 2, 3.5, 4], "id": [2, 2, 10, 0], "site": ["007"] * 3 + ["B x"]}
    assert read_table(tmp_path).to_dict("list") == expected
    assert [len(batch) for batch in read_batches(tmp_path, 3)] == [3, 1]
    (last,) = read_batches(tmp_path, parts=parquet_parts(tmp_path)[-1:])
    assert last.to_numpy().tolist() == [[4, 0, "B x"]]


def test_date_order_comes_from_the_file_then_from_training(read):
    both = read("a,b\n01/02/2024,25/02/2024\n")
    assert both.loc[0, "a"] == pd.Timestamp("2024-02-01")
    schema = Schema.infer(both[["a"]])
    unsure = read("a,x\n01/02/2024,1\n")
    assert unsure.loc[0, "a"] == "01/02/2024"
    with pytest.warns(InputWarning, match="day first, as in training"):
        assert schema.encode(unsure).values == schema.encode(both).values
    other = read("a,b\n02/01/2024,02/25/2024\n")
    assert schema.encode(other).values == schema.encode(both).values
    with pytest.raises(InputError, match="cannot be told apart in column 'a'"):
        Schema.infer(read("a,x\n2024-02-01,1\n")[["a"]]).encode(unsure)
