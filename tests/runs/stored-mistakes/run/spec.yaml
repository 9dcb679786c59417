data:
  path: /tmp/pricing/data.csv
  target: margin
  id: [policy]
  exposure: years
  offset: {column: years, transform: log}
  cap: 1000000000.0
  filter:
  - column: region
    not_in: [North]
  ignore: []
  read:
    types: {}
test:
  where:
  - {column: holdout, equals: '1'}
  shared_groups: false
folds: {column: fold, forward: false}
recipe:
- columns: [region]
  flag_missing: false
  penalty_factor: 1.0
- columns: [power]
  flag_missing: false
  monotone: increasing
  penalty_factor: 1.0
- interact: [region, power]
  penalty_factor: 1.0
model: {family: gaussian, standardize: true, intercept: true, standardize_target: false, tolerance: 1.0e-06}
tuning:
  alpha: [0.5]
  lambda: [0.1, 0.01]
  loss: gini
  select: best
gates:
  refit: {}
  test:
    gini: {at_least: 0.0}
