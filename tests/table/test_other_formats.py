"""Formats that no dependency writes. Each file holds ``WARD``; ``ward.xls`` was written by xlwt."""

import struct
import zipfile
from pathlib import Path

import pandas as pd
from pandas.io.sas.sas_constants import magic
from pandas.testing import assert_frame_equal

from steadfit.table import read_batches, read_table

WARD = pd.DataFrame(
    {
        "id": ["007", "012", "013"],
        "crp": [1.5, None, 20],
        "ward": ["Süd", "icu", "icu"],
        "seen": pd.to_datetime(["2024-01-31", "2024-02-01", "1999-12-31"]).as_unit("us"),
    }
)
ROWS = [list(WARD), *WARD.to_numpy().tolist()]


def assert_holds(path, expected=WARD):
    assert_frame_equal(read_table(path), expected)
    assert_frame_equal(pd.concat(read_batches(path, 2)), expected)


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_xls():
    assert_holds(Path(__file__).with_name("ward.xls"))


def test_ods(tmp_path):
    def cell(value):
        start = "<table:table-cell office:value-type="
        if pd.isna(value):
            return "<table:table-cell/>"
        if isinstance(value, str):
            return f'{start}"string"><text:p>{value}</text:p></table:table-cell>'
        if isinstance(value, float):
            return f'{start}"float" office:value="{value}"/>'
        return f'{start}"date" office:date-value="{value.date()}"/>'

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<table:table table:name="ward">{rows}</table:table>',
    }
    assert_holds(zipped(tmp_path / "ward.ods", members))


def test_xlsb(tmp_path):
    def record(kind, content=b""):
        return bytes([kind, 1, len(content)] if kind > 127 else [kind, len(content)]) + content

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    sheet = record(0x94, struct.pack("<4I", 0, 3, 0, 2)) + record(0x91)  # its size; cells begin
    for i, row in enumerate(ROWS):
        sheet += record(0, struct.pack("<I13x", i))
        for j, value in enumerate(row[:3]):
            if isinstance(value, str):
                sheet += record(6, struct.pack("<I4x", j) + wide(value))
            elif pd.notna(value):
                sheet += record(5, struct.pack("<I4xd", j, value))
    listed = record(0x9C, bytes(8) + wide("rId1") + wide("ward"))
    members = {
        "xl/workbook.bin": listed + record(0x90) + record(0x84),
        "xl/_rels/workbook.bin.rels": '<Relationship Id="rId1" Target="worksheets/sheet1.bin"/>',
        "xl/worksheets/sheet1.bin": sheet + record(0x92),
    }
    assert_holds(zipped(tmp_path / "ward.xlsb", members), WARD.drop(columns="seen"))


def test_sas7bdat(tmp_path):
    size, text = 1024, b"idcrpwardseenDATE"  # names and formats point into the text
    names = [struct.pack("<4H", 0, 8 + text.find(n.encode()), len(n), 0) for n in WARD]
    places = [struct.pack("<2I2xBx", 8 * j, 8, 2 - j % 2) for j in range(4)]  # text, number, ...
    parts = [
        b"\xf7" * 4 + struct.pack("<16x2I8xI400x", 32, 3, 4),  # a row's bytes; rows; columns
        b"\xf6" * 4 + struct.pack("<2I", 4, 0),
        b"\xfd\xff\xff\xff" + struct.pack("<H6x", 8 + len(text)) + text,
        b"\xff" * 4 + bytes(8) + b"".join(names) + bytes(8),
        b"\xfc\xff\xff\xff" + bytes(8) + b"".join(places) + bytes(8),
        *(b"\xfe\xfb\xff\xff" + struct.pack("<32x2H12x", 21, n) for n in (0, 0, 0, 4)),
    ]
    description, at = struct.pack("<16x4H", 0, len(parts), len(parts), 0), 24 + 12 * len(parts)
    for part in parts:
        description, at = description + struct.pack("<2I4x", at, len(part)), at + len(part)
    data = struct.pack("<16x4H", 0x100, 3, 0, 0)
    for name, crp, ward, seen in ROWS[1:]:
        days = (seen - pd.Timestamp("1960-01-01")).days
        data += struct.pack("<8sd8sd", name.encode(), crp, ward.encode(), days)
    # Little-endian, UTF-8, and the sizes of the header and of a page.
    header = magic + struct.pack("<5xB32xB125x3I", 1, 20, size, size, 2)
    pages = [header, description + b"".join(parts), data]
    (path := tmp_path / "ward.sas7bdat").write_bytes(b"".join(p.ljust(size, b"\0") for p in pages))
    assert_holds(path)
