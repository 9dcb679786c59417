"""What texts mean as numbers, booleans and dates, in the training file and in later ones."""

import json
from dataclasses import asdict
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from enetcli.errors import InputError
from enetcli.files import Reading, fault, infer_readings, number_matrix, numbers
from tests.files.reading import cells_of, column, numbers_of, read, write

DATES = ["2024-02-01", "2023-12-25"]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1", "", "NA", "NaN", "NULL", "n/a", ".", "#N/A"], [1] + [None] * 7),
        (["", "NA"], [None, None]),
        (["1e-3", "+2", ".5", "5.", "-inf"], [0.001, 2, 0.5, 5, -np.inf]),
        (["1,5E+3", "-,5"], [1500, -0.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1'234.5", "1 234", "12,34,567.5"], [1234.5, 1234, 1234567.5]),
        (["$1,200.50", "-$3", "($4.25)", "\u22125", "6-"], [1200.5, -3, -4.25, -5, -6]),
        (["7,1 %", "100%", "0"], [0.071, 1, 0]),
        (["TRUE", "False", "", "NA"], ["true", "false", None, None]),
        (["Yes", "no"], ["true", "false"]),
        (["Y", "N"], ["true", "false"]),
        (["WAHR", "FALSCH"], ["true", "false"]),
        (["F", "F"], ["F", "F"]),
        (["NO", "NA", "None", ""], ["NO", "NA", "None", None]),
        (["007", "12", "12.0"], ["007", "12", "12.0"]),
        (["007", "012.5"], [7, 12.5]),
        (["1" * 25, "1" * 24 + "2"], ["1" * 25, "1" * 24 + "2"]),
        (["A", "B", "C", "1"], ["A", "B", "C", "1"]),
        (["18-25", "26-35", "May"], ["18-25", "26-35", "May"]),
        ([*DATES, "NA"], [*DATES, None]),
        (["01/02/2024", "25/12/2023"], DATES),
        (["2/1/2024", "12/25/2023"], DATES),
        (["1.2.2024", "25.12.2023 00:00"], DATES),
        (["2024/02/01", "2023-12-25 00:00:00"], DATES),
        (["01FEB2024", "25DEC2023:00:00:00"], DATES),
        (["1 February 2024", "Dec 25, 2023"], DATES),
        (["2024-02-01T13:30:00+02:00", "2/25/2024 1:30 PM"], ["2024-02-01T13:30:00", "2024-02-25T13:30:00"]),
    ],
)
def test_spellings(tmp_path, texts, expected):
    assert read(column(tmp_path, texts))["x"] == expected


@pytest.mark.parametrize(
    ("texts", "message", "options", "expected"),
    [
        (["5", "1,234"], r"'1,234' in row 2.*data\.read\.decimal", {"decimal": ","}, [5, 1.234]),
        (["5", "1,234"], r"data\.read\.decimal", {"thousands": ","}, [5, 1234]),
        (["5", "1.234"], r"data\.read\.decimal", {"decimal": "."}, [5, 1.234]),
        (["5", "1.234"], r"data\.read\.decimal", {"decimal": ","}, [5, 1234]),
        (["1_234", "5"], "'1_234' in row 1", {"thousands": "_"}, [1234, 5]),
        (["01/02/2024"], r"row 1: the day or the month.*date_format", {"date_format": "%d/%m/%Y"}, DATES[:1]),
        (["25/12/23"], r"two digits.*date_format", {"date_format": "%d/%m/%y"}, DATES[1:]),
        (["a", "a", "A"], r"'A' in row 3.*only by case.*types", {"types": {"x": "text"}}, ["a", "a", "A"]),
        (["1", "2", "3+"], r"'3\+' in row 3.*data\.read\.types", {"types": {"x": "text"}}, ["1", "2", "3+"]),
    ],
)
def test_what_is_open_is_settled_by_the_key_named(tmp_path, texts, message, options, expected):
    path = column(tmp_path, texts)
    with pytest.raises(InputError, match="(?s)" + message):
        read(path)
    assert read(path, **options)["x"] == expected


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["1.5", "#DIV/0!", "#DIV/0!", "#VALUE!"], r"'#DIV/0!' in row 2 \(also rows 3, 4\)"),
        (["unknown"] * 5 + ["1", "2"], "'unknown' in row 1"),
        (["0"] * 5 + ["tbc", "?", "-"], "'tbc' in row 6"),
        (["0.5", "1.5", "2,5"], "'2,5' in row 3.*other decimal mark"),
        (["$5", "€6"], "'€6' in row 2.*unit"),
        (["5%", "6"], "'6' in row 2.*unit"),
        (["25/12/2023", "26/12/2023", "12/27/2023"], "'12/27/2023' in row 3.*day first"),
        (["2024-01-31", "2024-02-30"], "'2024-02-30' in row 2.*not a date"),
        (["2024-01-31", "2024-13-01"], "'2024-13-01' in row 2.*not a date"),
        (["2024-01-31", "2024-01-30", "soon"], "'soon' in row 3.*not a date"),
    ],
)
def test_bad_values_never_become_categories(tmp_path, texts, message):
    with pytest.raises(InputError, match=message):
        read(column(tmp_path, texts))


@pytest.mark.parametrize("options", [{"thousands": "e"}, {"decimal": "x"}])
def test_marks_that_cannot_be_are_refused(tmp_path, options):
    with pytest.raises(InputError, match=r"data\.read\.(thousands|decimal) is"):
        read(column(tmp_path, ["1e-2"]), **options)


def test_the_use_of_a_column_settles_its_kind(tmp_path):
    assert read(column(tmp_path, ["1", "2", "X"]), categorical={"x"})["x"] == ["1", "2", "X"]
    assert read(column(tmp_path, ["007", "8"]), numeric={"x"})["x"] == [7, 8]
    with pytest.raises(InputError, match="'a' in row 1"):
        read(column(tmp_path, ["a", "b"]), numeric={"x"})


def test_other_columns_show_the_decimal_mark(tmp_path):
    assert read(write(tmp_path, "a;b\n1.234;0,5\n"))["a"] == [1234]
    assert read(write(tmp_path, "a;b\n1,234;0,5\n"))["a"] == [1.234]
    assert read(write(tmp_path, "a,b\n1.234,5\n"))["a"] == [1.234]


def test_rows_set_aside_change_no_reading(tmp_path):
    cells = cells_of(column(tmp_path, ["1", "2", "word", "0,5"])).take(np.array([True, True, False, False]))
    assert infer_readings(cells, ["x"]) == infer_readings(cells_of(column(tmp_path, ["1", "2"])), ["x"])


@pytest.mark.parametrize(
    "texts", [["1", "-2"], ["0.5", "2"], ["1.0", "2.0"], ["1e-3", "4"], ["007", "8"], ["1", "inf"]]
)
def test_a_gap_changes_no_reading(tmp_path, texts):
    assert stored(tmp_path, texts) == stored(tmp_path, [*texts, ""])


def stored(folder, texts, **options):
    reading = infer_readings(cells_of(column(folder, texts), **options), ["x"])["x"]
    return Reading(**json.loads(json.dumps(asdict(reading))))


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_model_from_decimal_commas_scores_other_forms(tmp_path, options):
    reading = stored(tmp_path, ["0,5", "1.234,5"], **options)
    assert numbers_of(cells_of(column(tmp_path, ["1.234"]), **options), "x", reading) == [1234]
    assert numbers_of(cells_of(column(tmp_path, ["1,234"]), **options), "x", reading) == [1.234]
    assert numbers_of(cells_of(column(tmp_path, ["1.234"], ","), **options), "x", reading) == [1.234]
    pq.write_table(pa.table({"x": [1.234]}), tmp_path / "a.parquet")
    assert numbers_of(cells_of(tmp_path / "a.parquet", **options), "x", reading) == [1.234]
    with pytest.raises(InputError, match="decimals or thousands"):
        numbers(cells_of(column(tmp_path, ["1.234"], "\t"), **options), "x", reading)


def test_the_specs_mark_serves_text_beside_parquet_training_data(tmp_path):
    assert numbers_of(cells_of(column(tmp_path, ["1,234"]), decimal=","), "x", Reading("number")) == [1.234]


def test_a_stored_mark_that_the_file_contradicts_is_not_trusted(tmp_path):
    with pytest.raises(InputError, match="decimals or thousands"):
        numbers(cells_of(write(tmp_path, "x;y\n1.234;0.5\n", "new.csv")), "x", stored(tmp_path, ["0,5"]))


def test_the_order_of_dates_is_stored(tmp_path):
    reading = stored(tmp_path, ["25/12/2023"])
    day = (date(2024, 2, 1) - date(1970, 1, 1)).days
    later = cells_of(column(tmp_path, ["01/02/2024", "2024-02-01 18:00", ""]))
    assert numbers_of(later, "x", reading) == [day, day + 0.75, None]
    with pytest.raises(InputError, match="day first"):
        numbers(cells_of(column(tmp_path, ["12/25/2023"])), "x", reading)


def test_booleans_and_their_numbers_stand_for_each_other(tmp_path):
    assert numbers_of(cells_of(column(tmp_path, ["1", "0"])), "x", Reading("boolean")) == [1, 0]
    assert numbers_of(cells_of(column(tmp_path, ["TRUE", "FALSE"])), "x", Reading("number")) == [1, 0]


@pytest.mark.parametrize("seed", range(3))
def test_numbers_survive_each_convention_to_the_last_bit(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=200) * 10.0 ** rng.integers(-8, 12, 200)).tolist()
    for marks in (",.", ".,", " ,", "'."):
        texts = [f"{value:,}".translate(str.maketrans(",.", marks)) for value in values]
        assert read(column(tmp_path, texts))["x"] == values


@pytest.mark.parametrize("few_rows", [0, 100])
def test_the_matrix_holds_each_columns_numbers(tmp_path, monkeypatch, few_rows):
    monkeypatch.setattr("enetcli.files.values.FEW_ROWS", few_rows)
    columns = {
        "a": pa.array([1, None, 2**53 - 1]),
        "b": pa.array([0.5, 2, None], pa.float32()),
        "c": [True, False, None],
        "d": ["1.5", "", "3"],
        "e": pa.array([2**24 + 1, 2, 3], pa.int32()),
    }
    expected = {"a": [1, np.nan, 2**53 - 1], "b": [0.5, 2, np.nan], "c": [1, 0, np.nan], "d": [1.5, np.nan, 3]}
    expected["e"] = [2**24 + 1, 2, 3]
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=2)
    cells = cells_of(tmp_path / "a.parquet")
    readings = infer_readings(cells, list(columns), numeric={"d"})
    for names in ("edcba", "be", "a", "e", "c", ""):
        matrix = number_matrix(cells, list(names), readings)
        np.testing.assert_array_equal(matrix, np.reshape([expected[name] for name in names], (-1, 3)))
    assert number_matrix(cells.take(np.zeros(3, bool)), list(columns), readings).shape == (5, 0)


def test_a_fault_names_the_files_rows(tmp_path):
    cells = cells_of(column(tmp_path, range(0, -9, -1))).take(np.arange(9) > 0)
    assert str(fault(cells, "x", np.ones(8, bool), "it is negative", "Fix it.")) == (
        "data.csv: column 'x' has '-1' in row 2 (also rows 3, 4, 5, 6 and 3 more): it is negative.\nFix it."
    )
