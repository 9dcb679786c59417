# The probability that a policy has a claim.
data:
  path: ../sample_data/motor.csv
  target: has_claim                # 0 or 1; for a text target, name the event under `positive`
  id: policy_id
  group: customer_id

test: {fraction: 0.2, seed: 1}     # whole customers, drawn at random

folds: {k: 5, seed: 1, stratify: true}

recipe:
  - {columns: exposure, transform: log, penalty_factor: 0}   # never shrunk
  - {columns: driver_age, encode: spline, bands: 5}
  - {columns: density, transform: log}
  - {columns: [vehicle_age, bonus_malus, region, fuel]}
  - {columns: brand, min_weight: 100}

model:
  family: binomial

tuning:
  alpha: [0.5, 1]
  lambda: {count: 60, min_ratio: 0.001}
  loss: auc
  select: 1se                      # the strongest penalty within one standard error of the best
