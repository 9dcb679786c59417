# Claims per year of cover, with each number as a straight line. tariff.yaml improves on it.
data:
  path: ../sample_data/motor.csv   # relative to this file
  target: claim_count
  exposure: exposure               # fits claim_count / exposure, weighted by exposure
  id: policy_id
  group: customer_id               # a customer's policies stay in one fold

test:                              # reserved until evaluate-test
  where: {column: year, at_least: 2025}
  shared_groups: true              # customers renew into the test year

folds: {k: 5, seed: 1}

recipe:                            # learned from each fold's training rows
  - {columns: [driver_age, vehicle_age, bonus_malus]}
  - {columns: density, transform: log}
  - {columns: vehicle_value, impute: median, transform: log}
  - {columns: [region, fuel]}      # text is one-hot encoded
  - {columns: brand, min_weight: 100}   # brands with under 100 years of cover pool into (other)

model:
  family: poisson

tuning:
  alpha: [0.1, 0.5, 1]             # 1 is lasso, 0 is ridge
  lambda: {count: 100}
