data:
  path: /nonexistent/pricing/job-run/data.csv
  target: claims
  id: [policy]
  exposure: years
  filter: []
  ignore: []
  read:
    types: {}
test:
  where:
  - {column: holdout, equals: '1'}
  shared_groups: false
folds: {column: fold, forward: false}
recipe:
- columns: [age]
  impute: median
  flag_missing: true
  encode: spline
  bands: 2
  penalty_factor: 1.0
- columns: [power]
  flag_missing: false
  encode: steps
  breaks: [5.0, 8.0]
  penalty_factor: 1.0
- columns: [region]
  flag_missing: false
  penalty_factor: 1.0
- interact: [power, region]
  penalty_factor: 1.0
model: {family: poisson, standardize: true, intercept: true, standardize_target: false, tolerance: 1.0e-06}
tuning:
  alpha: [0.5]
  lambda: {count: 6, min_ratio: 0.01}
  loss: deviance
  select: best
gates:
  refit: {}
  test: {}
