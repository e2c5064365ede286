"""Models saved in a released format keep their predictions. Never regenerate these files."""

import numpy as np
import pandas as pd
import pytest

from fairsieve.model import Model
from tests.support import ROOT

FOLDERS = sorted(path.parent for path in (ROOT / "tests" / "stored").glob("*/*/model.skops"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_model_gives_the_scores_that_it_gave(folder):
    rows = pd.read_csv(folder.parent / "rows.csv")
    np.testing.assert_allclose(Model.load(folder).scores(rows)[:, 1], rows[folder.name], atol=1e-9)
