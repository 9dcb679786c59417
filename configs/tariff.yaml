# Claim frequency again, on the rows and folds of frequency.yaml, with bands that the lasso chooses.
data:
  path: ../sample_data/motor.csv
  target: claim_count
  exposure: exposure
  id: policy_id
  group: customer_id

test:
  where: {column: year, at_least: 2025}
  shared_groups: true              # customers renew into the test year

folds: {k: 5, seed: 1}

recipe:
  # One step at every age. Most shrink to zero, and those left are the edges of the bands.
  - {columns: driver_age, encode: steps, breaks: all}
  # A worse record never lowers the price.
  - {columns: bonus_malus, encode: steps, breaks: all, monotone: increasing}
  # A smooth curve, with knots at the quartiles.
  - {columns: density, transform: log, encode: spline, bands: 4}
  - {columns: vehicle_age, encode: bins, breaks: [3, 6, 10]}
  - {columns: [region, fuel]}
  - {columns: brand, min_weight: 100}
  # Lets the vehicle's age act differently for each fuel.
  - {interact: [fuel, vehicle_age]}

model:
  family: poisson

tuning:
  alpha: [0.5, 1]
  lambda: {count: 100, min_ratio: 0.001}
