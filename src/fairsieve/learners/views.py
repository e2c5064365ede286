"""A table that is encoded once, and the forms in which models read its rows."""

from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fairsieve.arrays import Floats, Indices
from fairsieve.io.spelling import name_key
from fairsieve.io.unstructured import structured
from fairsieve.table.blocks import Matrix
from fairsieve.table.encoding import Encoder
from fairsieve.table.examples import Examples

View = Literal["frame", "values", "codes", "sparse", "dense", "parts"]


class Parts(NamedTuple):
    """Rows as a stack reads them: codes, their one-hot design, and each block's matrix."""

    codes: Floats
    design: sparse.csr_array
    matrices: list[Matrix]


class EncodedFrame:
    """A frame, with its encodings, each of which is computed when it is first needed."""

    def __init__(self, frame: pd.DataFrame, encoder: Encoder) -> None:
        self.frame = frame
        self.encoder = encoder

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Indices) -> "EncodedFrame":
        some = EncodedFrame(self.frame.iloc[rows], self.encoder)
        some.codes = self.codes[rows]
        return some

    @cached_property
    def matrices(self) -> list[Matrix]:
        return self.encoder.matrices(self.frame)

    @cached_property
    def codes(self) -> Floats:
        return self.encoder.codes(self.frame, self.matrices)

    @cached_property
    def design(self) -> sparse.csr_array:
        return self.encoder.design(self.codes)

    def encode(self) -> None:
        """Encode the frame now, so that copies which go to other processes need not each do it."""
        _ = self.design

    def view(self, view: View, rows: Indices) -> Any:
        """Some rows in one form. The `sparse` design has prose and vectors in full, and the `dense`
        one only vectors."""
        if view == "frame":
            return self.frame.iloc[rows]
        if view == "values":
            return self.frame.iloc[rows].to_numpy()
        if view == "codes":
            return self.codes[rows]
        if view == "parts" and np.array_equal(rows, np.arange(len(self))):
            return Parts(self.codes, self.design, self.matrices)
        design, matrices = self.design[rows], [each[rows] for each in self.matrices]
        if view == "parts":
            return Parts(self.codes[rows], design, matrices)
        if view == "dense":
            return np.hstack([design.toarray(), *(m for m in matrices if not sparse.issparse(m))])
        return sparse.hstack([design, *matrices], format="csr") if matrices else design


def plainly_encoded(rows: Examples) -> EncodedFrame:
    """The rows' numbers and categories in the order of their names, for a model that is never
    stored. Prose and vectors are left out."""
    features = structured(rows.features)
    features = features[sorted(features.columns, key=name_key)]
    return EncodedFrame(features, Encoder.fit(features))
