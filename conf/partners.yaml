# Partners that each export in their own way. Paths are relative to this file.
sources:
  - incoming/*.csv
  - path: legacy/north.xlsx
    sheet: loans
    header_row: 2
    rename: {Geschlecht: sex}
    values:
      sex: {w: Female, m: Male}
    scale: {income: 1000} # They report thousands.
  - s3://partner-exports/south/latest.parquet
  - name: head office
    query: select * from loans where closed
    url_variable: LOANS_DATABASE_URL

target: repaid
protected: sex
groups: [region, age, "employment = retired and income < 20000"]
id_column: loan_id

expectations:
  - type: expect_column_values_to_be_between
    column: age
    min_value: 18
  - type: expect_column_values_to_not_be_null
    column: income
    mostly: 0.9
    severity: soft

fairness: equal_opportunity
tolerance: 0.05
