"""Files as other programs write them give the values of a clean one, or are refused by name."""

import gzip
import struct
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from pyarrow import feather

import enetcli
from enetcli.errors import InputError
from enetcli.files import open_source
from enetcli.files.normalising import as_written
from enetcli.spec import ReadOptions
from tests.conftest import run_command, write_job
from tests.files.reading import read, write
from tests.fitting.support import job, toy

FROM_R = Path(__file__).with_name("r")
R_FRAME = {
    "id": [1, 2, 3, 4],
    "area": ["Zürich", None, 'the "old" town', "NA"],
    "cost": [1234.5, None, 0.25, 1e5],
    "fuel": ["Diesel", "Petrol", None, "Diesel"],
    "garage": ["true", "false", None, "true"],
    "start": ["2024-02-01", None, "9999-12-31", "2024-01-01"],
    "claims": [0, None, 2, 1],
}
CLEAN = {"age": [31, 45, 22], "town": ["New York", "Ely", "O'Fallon"], "cost": [1.5, 0, 20]}
BODY = "31,New York,1.5\n45,Ely,0\n22,O'Fallon,20\n"
TABLE = "age,town,cost\n" + BODY


@pytest.mark.parametrize("name", ["table.txt", "table.tsv", "table.csv", "frame.rds", "tibble.rds"])
def test_what_r_writes(name):
    assert read(FROM_R / name) == R_FRAME


def test_a_time_from_r_is_read_on_its_own_clock():
    assert read(FROM_R / "times.rds") == {"seen": ["2024-07-01T00:30:00"]}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('age town cost\n31 "New York" 1.5\n45 Ely 0\n22 O\'Fallon 20\n', {}),
        ('  age  town         cost\n   31  "New York"    1,5 \n   45  Ely\t0\n   22  O\'Fallon       20\n', {}),
        ('age town cost\n1 31 "New York" 1.5\n2 45 Ely 0\n3 22 O\'Fallon 20\n\nThree policies\n', {}),
        ("'age','town','cost'\n'31','New York',1.5\n45, 'Ely',0\n22,'O\\'Fallon',20\n", {}),
        ("age;town;cost\n31;'New York';1,5\n45;Ely;0\n22;'O''Fallon';20\n", {}),
        (TABLE + "\n\nPolicies in force: 3\nExtracted by us, today\n", {}),
        (TABLE + ",,\nPolicies:,3,\nConfidential,,\n,,\n", {}),
        (TABLE + "Source: the policy system\n", {}),
        (TABLE + "(3 rows)\n\n", {}),
        (BODY, {"columns": list(CLEAN)}),
        (TABLE, {"columns": list(CLEAN)}),
        ('31  "New York"\t1.5\n45 Ely\t0\n22 O\'Fallon\t20\n', {"columns": list(CLEAN)}),
        ("Extract\n" + BODY, {"columns": list(CLEAN), "skip": 1}),
    ],
)
def test_other_layouts(tmp_path, text, options):
    assert read(write(tmp_path, text), **options) == CLEAN


@pytest.mark.parametrize("last", ["50,New Yo", "50\n", "50,Ely\n", "Source: here\n50,Ely,1\n", "\n50,Ely\n"])
def test_a_short_row_is_never_taken_for_a_note(tmp_path, last):
    with pytest.raises(InputError, match="row 4 has"):
        read(write(tmp_path, TABLE + last))


def test_notes_that_are_left_out_are_named(tmp_path, caplog):
    read(write(tmp_path, TABLE + "\nConfidential\n"))
    assert "'Confidential'" in caplog.text


def test_a_header_that_lacks_a_name_shifts_no_column(tmp_path):
    assert "age" not in open_source(write(tmp_path, "age,town\n" + BODY), ReadOptions()).names


def test_apostrophes_commas_and_backslashes_in_values_stay(tmp_path):
    text = "a,b\n't Zand,5'10\n'x, y',\"C:\\\"\n\"'kept'\",NA\nEly,x\n"
    assert read(write(tmp_path, text)) == {"a": ["'t Zand", "x, y", "'kept'", "Ely"], "b": ["5'10", "C:\\", "NA", "x"]}


def test_a_long_field(tmp_path):
    assert read(write(tmp_path, f'a,b\n1,"{"x" * 200_000}\ny"\n2,z\n'))["a"] == [1, 2]


@pytest.mark.parametrize(
    ("texts", "options", "values"),
    [
        (['"$67,349"', "$900"], {}, [67349, 900]),
        (['"£1,250"', '"(£2,000)"'], {}, [1250, -2000]),
        (["3", "?", "4"], {}, [3, None, 4]),
        (["3", "-", "Unknown", "-999.0"], {"missing": ["-", "unknown", "-999"]}, [3, None, None, None]),
        (["a", "?", "unknown"], {"missing": ["unknown"]}, ["a", "?", None]),
        (["T", "F", "N"], {}, ["T", "F", "N"]),
        (["yes", "no", "false"], {}, ["yes", "no", "false"]),
        (["Y", "n", "Yes", "NO"], {}, ["true", "false", "true", "false"]),
        (["250.0", "250.00", "V58"], {"categorical": ["x"]}, ["250.0", "250.00", "V58"]),
        (["345.1", "345.10", "7"], {"categorical": ["x"]}, ["345.1", "345.10", "7"]),
        (["7", "7.0", "1e+05", "100000"], {"categorical": ["x"]}, [7, 7, 1e5, 1e5]),
        (["7", "7.0", "1e+05"], {"types": {"x": "text"}}, ["7", "7.0", "1e+05"]),
    ],
)
def test_values(tmp_path, texts, options, values):
    assert read(write(tmp_path, "k,x\n" + "".join(f"1,{text}\n" for text in texts)), **options)["x"] == values


def test_single_precision_is_read_as_the_decimal_that_it_stands_for():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(2**32, size=50_000, dtype=np.uint32).view(np.float32)
    usual = (rng.normal(size=50_000) * 10.0 ** rng.integers(-16, 9, 50_000)).astype(np.float32)
    single = np.concatenate([any_bits[~np.isnan(any_bits)], usual, np.float32([0, 0.7, 1e5, 999999.94, np.inf])])
    np.testing.assert_array_equal(as_written(pa.chunked_array([single])), single.astype(str).astype(float))


def test_narrow_and_wrapping_parquet_types(tmp_path):
    columns = {
        "single": pa.array([0.7, None], pa.float32()),
        "half": pa.array(np.float16([0.7, np.nan])),
        "small": pa.array([Decimal("0.07"), None], pa.decimal32(5, 2)),
        "coded": [-999, 4],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "data.parquet")
    assert read(path, missing=["-999"]) == {
        "single": [0.7, None],
        "half": [0.7, None],
        "small": [0.07, None],
        "coded": [None, 4],
    }
    assert read(path, ["single"], version=1)["single"][0] < 0.7
    pq.write_table(
        pa.table({"ends": [datetime(9999, 12, 31)]}), path, use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert read(path) == {"ends": ["9999-12-31"]}


@pytest.mark.parametrize(
    ("log", "name"), [("_delta_log/0.json", "Delta"), (".hoodie/a", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")]
)
@pytest.mark.parametrize("folder", ["", "lake", "lake/year=2024"])
def test_a_table_with_a_log_is_refused_by_name(tmp_path, log, name, folder):
    for file in (tmp_path / "lake" / log, part := tmp_path / "lake/year=2024/part.parquet"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    pd.DataFrame(CLEAN).to_parquet(part)
    with pytest.raises(InputError, match=name):
        read(tmp_path / folder)


def test_a_formula_needs_a_stored_value(tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 5], [2, "=A3*2"]):
        book.active.append(row)
    book.save(tmp_path / "empty.xlsx")
    for name, stored in (("zero.xlsx", 0), ("stored.xlsx", 4)):
        with xlsxwriter.Workbook(tmp_path / name) as other:
            sheet = other.add_worksheet("Q & A")
            sheet.write_column(0, 0, ["a", 1, 2])
            sheet.write_column(0, 1, ["b", 5])
            sheet.write_formula(2, 1, "=A3*2", None, stored)
    assert read(tmp_path / "stored.xlsx") == {"a": [1, 2], "b": [5, 4]}
    for name in ("empty.xlsx", "zero.xlsx"):
        assert read(tmp_path / name, ["a"]) == {"a": [1, 2]}
        with pytest.raises(InputError, match=r"'b' has formulas with no stored value, such as that in B3"):
            read(tmp_path / name)


def test_a_sheet_with_placeholders_notes_or_no_header(tmp_path):
    rows = [["X1", "X2", "Y"], list(CLEAN), *zip(*CLEAN.values(), strict=True), [], ["Source: here"]]
    pd.DataFrame(map(pd.Series, rows)).to_excel(path := tmp_path / "data.xlsx", header=False, index=False)
    source = open_source(path, ReadOptions(), ["cost"])
    assert (source.names, next(source.pieces(["age"])).rows) == (list(CLEAN), 3)
    assert read(path, columns=list(CLEAN), skip=2) == CLEAN


def sas_transport(frame):
    """A version 5 transport file of whole numbers from 0 to 255, laid out as SAS's note TS-140 describes."""

    def header(name, digits=""):
        return f"HEADER RECORD*******{name:8}HEADER RECORD!!!!!!!{digits:0<30}  ".encode()

    def records(content):
        return content + b" " * (-len(content) % 80)

    stamp = "01JAN24:00:00:00"
    library = f"{'SAS':8}{'SAS':8}{'SASLIB':8}{'9.4':8}{'Linux':32}{stamp}{stamp:80}".encode()
    member = f"{'SAS':8}{'DATA':8}{'SASDATA':8}{'9.4':8}{'Linux':32}{stamp}{stamp:80}".encode()
    names = b"".join(
        struct.pack(">hhhh8s48s8x8s4xl52x", 1, 0, 8, k + 1, f"{name:8}".encode(), b" " * 48, b" " * 8, 8 * k)
        for k, name in enumerate(frame)
    )
    numbers = (
        bytes([0x42, x] if x > 15 else [0x41, x << 4] if x else []).ljust(8, b"\0")
        for x in frame.to_numpy().ravel().tolist()
    )
    top = header("LIBRARY") + library + header("MEMBER", "000000000000000001600000000140") + header("DSCRPTR") + member
    return (
        top
        + header("NAMESTR", f"{len(frame.columns):010}")
        + records(names)
        + header("OBS")
        + records(b"".join(numbers))
    )


def test_stata_sas_and_arrow_files(tmp_path):
    frame = pd.DataFrame(CLEAN).assign(town=lambda rows: rows.town.astype("category"))
    frame.astype({"cost": "float32"}).to_stata(tmp_path / "old.dta", write_index=False)
    frame.to_stata(tmp_path / "new.dta", write_index=False, version=118)
    feather.write_feather(frame, tmp_path / "data.feather")
    with pa.ipc.new_stream(tmp_path / "data.arrows", (table := pa.Table.from_pandas(frame)).schema) as stream:
        stream.write(table)
    for path in tmp_path.iterdir():
        assert read(path) == CLEAN
        path.write_bytes(path.read_bytes()[:150])
        with pytest.raises(InputError, match=path.name):
            read(path)
    numbers = {"age": [31, 45, 22], "claims": [0, 2, 1]}
    assert read(write(tmp_path, sas_transport(pd.DataFrame(numbers)), "data.xpt")) == numbers


def test_the_command_line_reads_stata_data_with_folds_from_r(tmp_path):
    frame, spec = toy(), job([{"columns": ["x", "colour"]}])
    expected = enetcli.cv(write_job(tmp_path, spec, frame), out=tmp_path / "expected")["mean"]
    frame.astype({"colour": "category"}).assign(day=pd.Timestamp(date(2024, 1, 1))).to_stata(tmp_path / "data.dta")
    spec["data"] |= {"filter": {"column": "day", "at_least": "2020-01-01"}}
    path = write_job(tmp_path, spec | {"folds": {"path": str(FROM_R / "folds.rds")}}, frame)
    path.write_text(path.read_text().replace("data.parquet", "data.dta"))
    done = run_command("cv", path, "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    assert enetcli.open_run(tmp_path / "run").selection["mean"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"% credit\n\n@RELATION german\n@attribute age numeric\n@data\n1\n", "ARFF"),
        (gzip.compress(b"@relation a\n"), "ARFF"),
        (b'[\n {"age": 31}]', "JSON"),
        (b'{"age": 31}\n{"age": 45}\n', "JSON"),
        (b"1 3:0.5 7:1\n", "LIBSVM"),
        (b"SQLite format 3\0\xff", "SQLite"),
        (b"$FL2@(#) SPSS DATA FILE \xff", "SPSS"),
        (b"\x80\x05\x95\xff", "pickle"),
        (b"BZh91AY&SY\xff", "bzip2"),
        ((FROM_R / "workspace.RData").read_bytes(), "R workspace"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_format_is_named(tmp_path, content, name):
    with pytest.raises(InputError, match=f"{name}.*does not read"):
        read(write(tmp_path, content))


@pytest.mark.parametrize("rows", range(48, 106, 3))
def test_notes_are_found_wherever_a_block_ends(tmp_path, monkeypatch, rows):
    monkeypatch.setattr("enetcli.files.delimited.BLOCK_CHARACTERS", 1)
    text = "a,b,c\n" + "1,2,3\n" * rows + "\n" + "Source: the policy system\n" * 4
    assert read(write(tmp_path, text))["a"] == [1] * rows
