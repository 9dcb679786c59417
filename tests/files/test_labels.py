"""Labels, ids, keys and conditions mean the same in every format."""

from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from enetcli.errors import InputError
from enetcli.files import (
    Cells,
    Reading,
    canonical_label,
    holds,
    identifiers,
    infer_readings,
    keys,
    label_keys,
    levels,
)
from enetcli.mixing import mix
from enetcli.spec import Condition, ReadOptions
from tests.files.reading import labels_of

NUMBER, TEXT, INTEGERS = Reading("number"), Reading("text"), Reading("number", integers=True)
SEVENS = [
    [7, None, -3],
    [7.0, float("nan"), -3.0],
    pa.array([7, None, -3], pa.float32()),
    ["7", "", "-3"],
    [" 7.0", None, "-3.00"],
    [Decimal("7.00"), None, Decimal("-3.00")],
    pa.DictionaryArray.from_arrays([2, None, 0], ["-3", "unused", "7"]),
]


def cells(x, **others):
    return Cells(pa.table({"x": x, **others}), np.arange(1, len(x) + 1), "data.csv", ReadOptions(), ",")


@pytest.mark.parametrize("values", SEVENS)
@pytest.mark.parametrize("reading", [NUMBER, TEXT])
def test_seven_is_seven(values, reading):
    assert labels_of(cells(values), "x", reading) == ["7", None, "-3"]
    assert len(levels(cells(values), "x", reading)[1]) == 3
    for readings in (None, {"x": reading}):
        assert keys(cells(values), ["x"], readings).tolist() == label_keys(["7", None, "-3"]).tolist()
    ids = ["7.0", None, "-3.00"] if values is SEVENS[4] else [7, None, -3]
    assert identifiers(cells(values), "x", INTEGERS) == pa.array(ids)


def test_each_label_occurs_once():
    with pytest.raises(InputError, match="another way"):
        levels(cells(["1.50", "1.5"]), "x", NUMBER)
    codes, labels = levels(cells(["1.50", "1.50", "NA", "", "X", "007"]), "x", NUMBER)
    assert (codes.tolist(), labels) == ([1, 1, 3, 3, 2, 0], ["007", "1.5", "X", None])
    assert labels_of(cells(pa.array([0.1], pa.float32())), "x", NUMBER) == ["0.1"]
    assert labels_of(cells(["1.10", "1.1"]), "x", TEXT) == ["1.10", "1.1"]


@pytest.mark.parametrize(
    ("text", "reading", "label"),
    [
        ("7.0", TEXT, "7"),
        ("007", TEXT, "007"),
        ("NO", TEXT, "NO"),
        ("e\u0301", TEXT, "é"),
        ("1.250", Reading("number", decimal=",", delimiter=";"), "1.25"),
        ("(missing)", NUMBER, "(missing)"),
        ("Yes", Reading("boolean"), "true"),
        ("2024-02-01", Reading("date", date_format="%d/%m/%Y"), "2024-02-01"),
    ],
)
def test_what_a_spec_writes(text, reading, label):
    assert canonical_label(text, reading) == label


def test_identifiers_lose_nothing():
    long = ["9007199254740993", "9007199254740992"]
    reading = infer_readings(cells(long), ["x"], categorical={"x"})["x"]
    assert identifiers(cells(long), "x", reading) == pa.array([2**53 + 1, 2**53])
    for later in (["007", "8"], ["1" * 25, None], ["A1", "2"], ["0x10", "2"], ["1,234", "2"], ["1.5", "2,5"]):
        assert identifiers(cells(later), "x", reading) == pa.array(later)
    assert identifiers(cells(pa.array([2**63], pa.uint64())), "x", reading) == pa.array([str(2**63)])
    assert identifiers(cells(["99999", "1e+05"]), "x", reading) == pa.array(["99999", "1e+05"])
    assert keys(cells(["1e+05"]), ["x"], None) == keys(cells([100_000]), ["x"], None)
    assert infer_readings(cells([1.0, None]), ["x"], categorical={"x"})["x"].integers


def splitmix(value):
    value = (value + 0x9E3779B97F4A7C15) % 2**64
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return value ^ value >> 31


def text_key(text):
    return splitmix(0x243F6A8885A308D3 + sum(splitmix(256 * at + byte) for at, byte in enumerate(text.encode())))


def test_keys_never_change():
    assert label_keys(["0", None]).tolist() == [0xE220A8397B1DCDAF, 0x13198A2E03707344]
    texts = ["007", "Zürich", "1" * 25, str(2**63)]
    assert label_keys(texts).tolist() == [text_key(text) for text in texts]
    assert keys(cells([2**63 - 1, -1]), ["x"], None).tolist() == label_keys([str(2**63 - 1), "-1"]).tolist()
    assert keys(cells([7], y=["a"]), ["x", "y"], None).tolist() == [splitmix(splitmix(splitmix(7)) + text_key("a"))]
    assert mix(np.array([5], np.uint64), 42).tolist() == [splitmix(5 ^ splitmix(42))]


def test_keys_are_distinct_and_even():
    texts = [f"P{number:06}" for number in range(20_000)]
    found = keys(cells(texts), ["x"], None)
    assert len(set(found.tolist())) == len(texts)
    assert found[-1] == text_key(texts[-1])
    assert np.mean(mix(found, 1) < 2**64 // 5) == pytest.approx(0.2, abs=0.01)
    assert len(set(keys(cells([1, 2, 1], y=[2, 1, 1]), ["x", "y"], None).tolist())) == 3


YEARS = [["2024", "2025.0", "", "2026"], [2024, 2025, None, 2026], [2024.0, 2025.0, float("nan"), 2026.0]]


@pytest.mark.parametrize("values", YEARS)
@pytest.mark.parametrize(
    ("tests", "rows"),
    [
        ({"at_least": "2025"}, [2, 4]),
        ({"above": "2024", "below": "2026"}, [2]),
        ({"at_most": "2.025e3"}, [1, 2]),
        ({"equals": "2025"}, [2]),
        ({"in": ["2024.0", "2026", "other"]}, [1, 4]),
        ({"not_in": ["2024"]}, [2, 3, 4]),
        ({"missing": True}, [3]),
        ({"missing": False, "not_in": ["2024"], "below": "2026"}, [2]),
    ],
)
def test_conditions_on_numbers(values, tests, rows):
    assert (np.flatnonzero(holds(cells(values), Condition(column="x", **tests))) + 1).tolist() == rows


@pytest.mark.parametrize(
    ("values", "tests", "rows"),
    [
        (["0,5", "1,5", "NA"], {"above": "0.75"}, [2]),
        (pa.array([0.1, 0.2], pa.float32()), {"at_most": "0.1"}, [1]),
        (["31/12/2024", "01/02/2025", ""], {"at_least": "2025-01-15"}, [2]),
        ([date(2024, 12, 31), date(2025, 1, 1), None], {"below": "2025-01-01"}, [1]),
        (["31DEC2024", "2025-01-01"], {"equals": "2024-12-31"}, [1]),
        (["TRUE", "yes", "1", "no", ""], {"equals": "true"}, [1, 2, 3]),
        ([True, False, None], {"equals": "0"}, [2]),
        (["NO", "N", "F", "SE"], {"equals": "NO"}, [1]),
        (["NA", "EU", ""], {"equals": "NA"}, [1]),
        (["NA", ""], {"equals": ""}, []),
        (["007", "7"], {"equals": "007"}, [1]),
        (["1" * 25, "1" * 24 + "2"], {"equals": "1" * 25}, [1]),
    ],
)
def test_conditions_are_typed_by_their_values(values, tests, rows):
    assert (np.flatnonzero(holds(cells(values), Condition(column="x", **tests))) + 1).tolist() == rows


@pytest.mark.parametrize(
    ("values", "bound", "message"),
    [
        (["1", "soon"], "0", "'soon' in row 2: that is not a number"),
        ([2024], "2024-01-01", "row 1: that is not a date"),
    ],
)
def test_a_cell_that_cannot_be_compared(values, bound, message):
    with pytest.raises(InputError, match=message):
        holds(cells(values), Condition(column="x", above=bound))
