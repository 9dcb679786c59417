# The cost of one claim. Multiply its rate by a frequency model's to price a year of cover.
data:
  path: ../sample_data/motor.csv
  target: claim_cost
  exposure: claim_count            # fits the average claim, weighted by the number of claims
  id: policy_id
  group: customer_id
  filter: [{column: claim_count, above: 0}]

test:
  where: {column: year, at_least: 2025}
  shared_groups: true              # customers renew into the test year

folds: {k: 5, seed: 1, repeats: 3} # claims are few, so average over three splits

recipe:
  - {columns: vehicle_value, impute: median, flag_missing: true, transform: log}
  - {columns: driver_age, encode: bins, breaks: [26, 40, 60]}
  - {columns: [vehicle_age, region, fuel]}
  - {columns: brand, min_weight: 30}   # brands with under 30 claims pool into (other)

model:
  family: gamma

tuning:
  alpha: [0.5, 1]
  lambda: {count: 60, min_ratio: 0.001}
