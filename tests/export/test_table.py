"""What the rating table shows, and how the command guards its output."""

import csv
import json
import math
import shutil

import openpyxl
import pandas as pd
import pytest

import enetcli
from enetcli.errors import InputError
from tests.conftest import run_command
from tests.export.conftest import LEVELS, NAME, fitted
from tests.export.scorers import read_table


def table_of(folder, run, name="table.csv", **options):
    enetcli.export(run, folder / name, **options)
    return read_table(folder / name)


def test_fused_steps_are_one_band_with_their_exposure(training, tmp_path):
    recipe = [{"columns": "age", "encode": "steps", "breaks": "all", "impute": 30}]
    run = fitted(tmp_path, {"target": "claims", "exposure": "years"}, {"family": "poisson"}, recipe, training, 0.1)
    base, *bands, missing, exposure = table_of(tmp_path, run)
    steps = pd.read_parquet(run / "refit" / "coefficients.parquet").query("term == 'age' and coefficient != 0")
    assert 0 < len(steps) < 15
    assert [f">= {band['from']:g}" for band in bands[1:]] == list(steps.level)
    for band in bands:
        inside = training.age.fillna(30).between(band["from"] or 0, band["to"] or 999, inclusive="left")
        assert band["exposure"] == pytest.approx(training.years[inside].sum())
        assert band["relativity"] == pytest.approx(math.exp(band["coefficient"]))
    assert base["exposure"] == pytest.approx(training.years.sum())
    assert (missing["level"], missing["exposure"], exposure["column"]) == ("(missing)", None, "years")


def test_each_level_has_a_row_and_exposure_is_counted_once(run_of, training, tmp_path):
    table = table_of(tmp_path, run_of("frequency"))
    rows = {row["level"]: row for row in table if row["term"] == NAME}
    totals = training.groupby(training[NAME].fillna("(missing)")).years.sum()
    assert set(rows) == {*LEVELS, "(missing)", "(other)"}
    assert rows["(other)"]["exposure"] == pytest.approx(totals[totals < 20].sum())
    for level, total in totals.items():
        assert rows[level]["exposure"] == (pytest.approx(total) if total >= 20 else None)
    for term in ("age", "doors", "zone", "garaged", "age:zone"):
        assert sum(row["exposure"] or 0 for row in table if row["term"] == term) == pytest.approx(training.years.sum())
    (line,) = (row for row in table if row["term"] == "miles")
    assert line["formula"] == f"eta += {line['coefficient']!r} * log1p(miles)"


def test_frequency_times_severity_is_one_tariff(run_of, tmp_path):
    both = table_of(tmp_path, run_of("frequency"), times=run_of("severity"))
    parts = [table_of(tmp_path, run_of(name)) for name in ("frequency", "severity")]
    assert {row["model"] for row in both} == {1, None}
    for key in (("(base)", "log"), (NAME, "O'Brien")):
        (product,), (first,), (second,) = (
            [row["relativity"] for row in table if (row["term"], row["level"]) == key] for table in (both, *parts)
        )
        assert product == pytest.approx(first * second)


def test_spreadsheets_hold_text_as_text_and_every_digit(run_of, tmp_path):
    run = run_of("frequency")
    assert table_of(tmp_path, run, "table.xlsx") == table_of(tmp_path, run)
    assert {cell.data_type for row in openpyxl.load_workbook(tmp_path / "table.xlsx").active for cell in row} == {
        "s",
        "n",
    }
    with (tmp_path / "table.csv").open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file, quoting=csv.QUOTE_NONNUMERIC) for cell in row]
    assert "'=1+1" in cells
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells if isinstance(cell, str))


def test_a_lone_model_serves(run_of, tmp_path):
    shutil.copy(run_of("level") / "refit" / "model.json", tmp_path)
    done = run_command("export", "model.json", "--out", "q.sql", "--table", 'a.b"; DROP', "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["columns"] == ["prediction"]
    assert (tmp_path / "q.sql").read_text(encoding="utf-8").endswith('FROM "a"."b""; DROP" AS t\n')


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("t.txt", {}, "csv or .xlsx"),
        ("t.csv", {"format": "sql"}, "query in .sql"),
        ("t.csv", {"format": "pmml"}, "table or sql"),
        ("t.csv", {"table": "quotes"}, "--format sql"),
        ("t.sql", {"table": "a."}, "Give a name"),
        ("refit/t.csv", {}, "would change a run's record"),
    ],
)
def test_a_wrong_call_writes_nothing(run_of, name, options, message):
    with pytest.raises(InputError, match=message):
        enetcli.export(run_of("level"), run_of("level") / name, **options)
    assert not (run_of("level") / name).exists()
