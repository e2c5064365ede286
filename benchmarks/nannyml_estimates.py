"""NannyML's estimate of the AUC in each chunk, for an interpreter that has it:
`python nannyml_estimates.py REFERENCE CHUNK ...`. Each file has `y`, `score` and `decision`."""

import os
import sys

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"

import nannyml
import pandas as pd

reference, *chunks = map(pd.read_csv, sys.argv[1:])
roles = {"y_pred_proba": "score", "y_pred": "decision", "y_true": "y"}
for chunk in chunks:
    cbpe = nannyml.CBPE(["roc_auc"], problem_type="classification_binary", chunk_number=1, **roles)
    found = cbpe.fit(reference).estimate(chunk.drop(columns="y")).filter(period="analysis")
    print(found.to_df()["roc_auc"]["value"].item())
