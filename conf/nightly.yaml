# For `fairsieve serve --config conf/nightly.yaml`. Paths are relative to this file.
sources: incoming/*.csv
target: repaid
protected: sex
groups: [region, age]
capacity: 0.6 # The share of the applicants that can be approved.

schedule:
  cron: "0 2 * * *"
  timezone: Europe/Paris
out: results # Each run gets a folder in it.
experiment: loans

registered_model: loans
gates:
  min_trusted_share: 0.6
  max_worst_group_risk: 0.4
  max_fairness_gap: 0.15
