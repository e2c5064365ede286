# The settings of `fairsieve demo`, which writes the partners' files beside a copy of this file.
sources: partners/*.csv
target: defaulted
recall: 0.7  # Flag enough loans to catch seven defaults in ten.
protected: sex
use_protected: sex  # The demo plants a group that follows another rule. A lender would leave this out.
favourable: "no"
groups: [region, age]
experiment: fairsieve-demo  # so that your own runs are not compared with it

expectations:
  - type: expect_column_values_to_be_between
    column: age
    min_value: 18
    max_value: 110
    severity: hard
