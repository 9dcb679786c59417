"""Specs that between them use every key."""

SMALL = """\
data: {path: motor.csv, target: claims}
recipe: [{columns: age}]
model: {family: poisson}
"""

PRICING = """\
# Pure premium
data:
  path: motor.parquet
  target: cost
  id: [policy, year]
  exposure: years
  weight: w
  offset: {column: premium, transform: log}
  group: customer
  cap: 1e5
  filter:
    - {column: years, above: 0, at_most: 1}
    - {column: country, in: [NO, 007, "null"], not_in: SE, missing: false}
  ignore: claims
  read:
    delimiter: ";"
    decimal: ","
    thousands: .
    encoding: cp1252
    skip: 2
    sheet: 2024
    date_format: "%d.%m.%Y"
    types: {postcode: text}
test:
  where: {column: start, at_least: 2025-01-01, below: 2026-01-01T12:00:00}
  shared_groups: true
  ledger: ../looks.jsonl
folds: {k: 5, seed: 010, stratify: yes, repeats: 2}
recipe:
  - {columns: [région, brand], min_weight: 50, reference: NO, standardize: false}
  - columns: density
    impute: median
    flag_missing: true
    clip: [1, null]
    transform: log
  - &banded {columns: age, encode: steps, bands: 20}
  - {<<: *banded, columns: power}
  - {columns: bonus, encode: steps, breaks: all, monotone: increasing}
  - {columns: vehicle_age, encode: bins, breaks: [10, 1, 5], impute: -1}
  - {columns: value, encode: spline, bands: 5, penalty_factor: 0}
  - {columns: "f*", coefficient_bounds: [-1, 1]}
  - {interact: [fuel, vehicle_age], penalty_factor: 2}
model: {family: tweedie, power: 1.5, tolerance: 1e-7, intercept: true}
tuning:
  alpha: [1, 0.5]
  lambda: {count: 30, min_ratio: 1e-3}
  loss: gini
  select: 1se
gates:
  refit: {prediction_change: {at_most: 0.05}}
  test: {gini: {at_least: 0.2}}
"""

LAPSE = """\
data: {path: a.csv, target: lapsed, positive: yes, offset: base}
test: {fraction: 0.2, seed: 3}
folds: {vector: [1, 2, c, 1, 2, c], forward: true}
recipe: {columns: "*"}
model: {family: binomial}
tuning:
  candidates: [{alpha: 0, lambda: 0.2}, {alpha: 0.5, lambda: [0.1, 0.4]}, {alpha: 1, lambda: {count: 5}}]
  loss: auc
"""

SEVERITY = """\
data: {path: a.csv, target: cost}
test: {path: b.csv}
folds: {k: 3, time: start}
recipe: [{columns: [start, age], encode: linear}]
model: {family: gaussian, standardize_target: true, target_transform: log1p}
tuning: {alpha: 1, lambda: [1e-3, 0, 1]}
"""

COUNTS = """\
data: {path: a.csv, target: claims}
test: {where: [{column: split, equals: test}]}
folds: {path: folds.csv}
recipe: [{columns: age}]
model: {family: negative_binomial, theta: 2}
"""

ALL = (SMALL, PRICING, LAPSE, SEVERITY, COUNTS, SMALL + "folds: {column: fold}\n")
