"""Data that cannot be fitted is refused, with the names that the user needs."""

import re

import numpy as np
import pytest

from enetcli.errors import InputError
from tests.fitting.support import PLAIN, job, toy


def refusal(fit, spec, frame):
    with pytest.raises(InputError) as caught:
        fit(spec, frame)
    return str(caught.value)


@pytest.mark.parametrize(
    ("spec", "column", "value", "shown"),
    [
        (job(family="poisson"), "count", -3, "-3"),
        (job(family="tweedie"), "cost", -2.5, "-2.5"),
        (job(family="gamma"), "size", 0, "0"),
        (job(data={"weight": "years"}), "years", -4, "-4"),
        (job(data={"exposure": "years"}), "years", -4, "-4"),
        (job(data={"exposure": "years"}), "years", 0, ""),
        (job(), "amount", np.inf, "inf"),
        (job(), "amount", np.nan, ""),
        (job([{"columns": "age"}]), "age", -np.inf, "inf"),
        (job([{"columns": "age"}]), "age", np.nan, "impute"),
        (job([{"columns": "age", "transform": "log"}]), "age", 0, "0"),
        (job([{"columns": "age", "transform": "sqrt"}]), "age", -9, "-9"),
        (job(data={"offset": {"column": "years", "transform": "log"}}), "years", 0, "0"),
    ],
)
def test_a_bad_value_is_named_with_its_column_and_rows(fit, frame, spec, column, value, shown):
    frame[column] = frame[column].astype(float).mask(frame.index.isin([136, 170]), value)
    message = refusal(fit, spec, frame)
    assert column in message
    assert shown in message
    assert {"137", "171"} <= set(re.findall(r"\d+", message))


def test_claims_without_cost_in_a_severity_model_bring_a_warning_about_filtering(fit, frame):
    frame = frame[frame["count"] > 0].reset_index(drop=True)
    frame.loc[:20, "cost"] = 0
    message = refusal(fit, job(family="gamma", data={"target": "cost", "exposure": "count"}), frame)
    assert all(word in message.lower() for word in ("cost", "filter", "frequency"))


@pytest.mark.parametrize(("family", "target"), [("binomial", "event"), ("poisson", "count")])
def test_every_event_in_one_fold_names_the_fold(fit, frame, family, target):
    frame["fold"] = frame["fold"].map({1: "north", 2: "south", 3: "west"})
    frame[target] *= frame["fold"] == "west"
    assert "west" in refusal(fit, job(family=family), frame)


def test_auc_on_a_one_class_fold_names_the_fold_and_is_not_swapped(fit, frame):
    frame["fold"] = frame["fold"].map({1: "north", 2: "south", 3: "west"})
    frame["event"] *= frame["fold"] != "west"
    assert "west" in refusal(fit, job(family="binomial", tuning={"loss": "auc"}), frame)
    fit(job(family="binomial"), frame).assert_fold_losses()


def test_free_text_among_the_predictors_is_refused(fit):
    frame = toy(20_000).assign(remark=lambda rows: "note " + rows["id"].astype(str))
    assert "remark" in refusal(fit, job([*PLAIN, {"columns": "remark"}]), frame)


@pytest.mark.parametrize("column", ["amount", "late", "policy"])
def test_the_target_the_test_flag_or_the_id_as_a_predictor_is_refused(fit, frame, column):
    frame = frame.assign(late=frame.index // 200, policy=frame["id"])
    spec = job([*PLAIN, {"columns": column}], data={"id": "policy"}, test={"where": {"column": "late", "equals": 1}})
    assert column in refusal(fit, spec, frame)
