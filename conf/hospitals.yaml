# The four hospitals of the UCI Heart Disease data (Janosi, Steinbrunn, Pfisterer and Detrano).
# Their files have no header, and write "?" for a missing value, which needs no setting.
sources: heart/*.data
read:
  columns: [age, sex, cp, trestbps, chol, fbs, restecg, thalach, exang, oldpeak, slope, ca, thal, num]
target: num > 0
protected: sex
groups: [age]
categorical: [cp, restecg, slope, thal]
