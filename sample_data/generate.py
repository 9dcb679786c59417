"""Draw a synthetic motor portfolio whose true effects are known.

Run `python sample_data/generate.py --help` for the options. The defaults rewrite motor.csv.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

FIRST_YEAR, LAST_YEAR = 2021, 2025
BASE_FREQUENCY = 0.16
BASE_SEVERITY = 1800.0
SEVERITY_SHAPE = 2.0
AGE_BREAKS = [22, 26, 32, 55, 72]
AGE_EFFECTS = [1.2, 0.8, 0.35, 0.0, -0.35, 0.6]
REGION_EFFECTS = {"Capital": 0.3, "Coast": 0.1, "East": 0.0, "Highlands": -0.35, "North": -0.15, "South": 0.0}
# Each brand's share of customers, and its effect on log frequency.
BRANDS = {
    "Alder": (0.27, 0.0),
    "Birch": (0.22, 0.0),
    "Cedar": (0.18, -0.2),
    "Elm": (0.14, 0.0),
    "Hazel": (0.11, 0.25),
    "Larch": (0.072, 0.0),
    "Maple": (0.004, 0.0),
    "Rowan": (0.003, 0.0),
    "Yew": (0.001, 0.0),
}


def true_age_curve(age):
    """The effect of the driver's age on log frequency, relative to ages 32 to 54."""
    return np.asarray(AGE_EFFECTS)[np.searchsorted(AGE_BREAKS, age, side="right")]


def true_frequency(policies):
    """Expected claims per year of exposure, for rows with no missing brand."""
    old_diesel = (policies["fuel"] == "diesel") & (policies["vehicle_age"] >= 10)
    return BASE_FREQUENCY * np.exp(
        true_age_curve(policies["driver_age"])
        + 0.012 * (policies["bonus_malus"] - 60)
        + 0.1 * np.log(policies["density"] / 400)
        - 0.02 * policies["vehicle_age"]
        + 0.4 * old_diesel
        + policies["region"].map(REGION_EFFECTS)
        + policies["brand"].map({brand: effect for brand, (_, effect) in BRANDS.items()})
    )


def true_severity(policies):
    """Expected cost of one claim, for rows with no missing vehicle value."""
    return BASE_SEVERITY * np.exp(
        0.4 * np.log(policies["vehicle_value"] / 15000)
        + 0.2 * (policies["region"] == "Capital")
        + 0.25 * (policies["driver_age"] < 26)
    )


def draw_customers(count, rng):
    """One row per customer, as they were in their first year."""
    return pd.DataFrame(
        {
            "customer_id": np.arange(1, count + 1),
            "year": rng.integers(FIRST_YEAR, LAST_YEAR + 1, count),
            "day": rng.integers(0, 365, count),
            "driver_age": 18 + (68 * rng.beta(1.15, 1.45, count)).astype(int),
            "vehicle_age": np.minimum(rng.gamma(2.0, 3.5, count), 22).astype(int),
            "bonus_malus": 50 + 5 * np.minimum(rng.exponential(3.5, count), 16).astype(int),
            "new_price": rng.lognormal(np.log(26000), 0.4, count),
            "density": np.clip(rng.lognormal(6, 1.4, count), 2, 25000).astype(int),
            "region": rng.choice(list(REGION_EFFECTS), count, p=[0.22, 0.18, 0.15, 0.1, 0.15, 0.2]),
            "brand": rng.choice(list(BRANDS), count, p=[share for share, _ in BRANDS.values()]),
            "fuel": rng.choice(["diesel", "petrol"], count, p=[0.45, 0.55]),
        }
    )


def generate(rows=20_000, seed=1):
    """The portfolio: one row per policy year, in order of start date."""
    rng = np.random.default_rng(seed)
    customers = draw_customers(rows, rng)
    years_held = np.minimum(rng.geometric(0.5, rows), LAST_YEAR + 1 - customers["year"])
    policies = customers.loc[customers.index.repeat(years_held)].head(rows).reset_index(drop=True)
    renewals = policies.groupby("customer_id").cumcount()
    for column in ("year", "driver_age", "vehicle_age"):
        policies[column] += renewals
    policies["bonus_malus"] = np.maximum(50, policies["bonus_malus"] - 5 * renewals)
    policies["vehicle_value"] = (policies["new_price"] * 0.92 ** policies["vehicle_age"]).round(-2).astype(int)
    new_year = pd.to_datetime(policies["year"].astype(str), format="%Y")
    policies["start_date"] = new_year + pd.to_timedelta(policies["day"], "D")
    policies["exposure"] = np.where(rng.random(rows) < 0.7, 1.0, rng.uniform(0.05, 1, rows).round(2))

    claims = rng.poisson(policies["exposure"] * true_frequency(policies))
    policies["claim_count"] = claims
    policies["claim_cost"] = rng.gamma(SEVERITY_SHAPE * claims, true_severity(policies) / SEVERITY_SHAPE).round(2)
    policies["has_claim"] = (claims > 0).astype(int)

    policies["vehicle_value"] = policies["vehicle_value"].astype("Int64").mask(rng.random(rows) < 0.05)
    policies["brand"] = policies["brand"].mask(rng.random(rows) < 0.02)
    policies = policies.sort_values(["start_date", "customer_id"], ignore_index=True)
    policies["policy_id"] = np.arange(1, rows + 1)
    keys = ["policy_id", "customer_id", "start_date", "year", "exposure"]
    risks = ["driver_age", "vehicle_age", "bonus_malus", "vehicle_value", "density", "region", "brand", "fuel"]
    return policies[[*keys, *risks, "claim_count", "claim_cost", "has_claim"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Draw a synthetic motor portfolio.")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("motor.csv"))
    options = parser.parse_args()
    generate(options.rows, options.seed).to_csv(options.out, index=False)
