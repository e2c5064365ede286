"""Frames that are held in memory, or as Parquet in storage."""

from threading import Lock
from typing import Any

import cachetools
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from fairsieve.io.spelling import categorical, distinct
from fairsieve.table.storage.blobs import Blob

Held = Blob | pd.DataFrame

_REMEMBERED_BYTES = 100_000_000
"""The bytes of frames that each process keeps, so that a small table is parsed only once."""


def hold(frame: pd.DataFrame, folder: str | None) -> Held:
    """Write a frame to the folder as Parquet or, without a folder, keep it in memory."""
    if folder is None:
        return frame
    table = pa.Table.from_pandas(frame, preserve_index=True, nthreads=1)
    pyarrow.parquet.write_table(table, sink := pa.BufferOutputStream(), write_statistics=False)
    return Blob.write(folder, sink.getvalue().to_pybytes(), ".parquet")


def load(held: Held) -> pd.DataFrame:
    return _read(held) if isinstance(held, Blob) else held


def _size(frame: pd.DataFrame) -> int:
    return int(frame.index.nbytes + sum(values.array.nbytes for _, values in frame.items()))


@cachetools.cached(cachetools.LRUCache(_REMEMBERED_BYTES, _size), lock=Lock())
def _read(blob: Blob) -> pd.DataFrame:
    table = pyarrow.parquet.ParquetFile(pa.BufferReader(blob.read())).read(use_threads=False)
    (index,) = table.schema.pandas_metadata["index_columns"]
    frame: pd.DataFrame = table.drop_columns(index).to_pandas(
        types_mapper=_own_dtype, ignore_metadata=True, use_threads=False
    )
    for name in frame.select_dtypes("category"):
        # Parquet keeps a category's values, but promises nothing about their order.
        if not len(known := frame[name].cat.categories) or not known.is_monotonic_increasing:
            frame[name] = categorical([distinct(frame[name])])
    about_index = table.schema.pandas_metadata["columns"][-1]
    return frame.set_axis(pd.Index(table[index].to_numpy(), name=about_index["name"]))


def _own_dtype(kind: Any) -> pd.ArrowDtype | None:
    """Return the dtype of prose or vectors, which stay in Arrow's form, and else None."""
    is_unstructured = isinstance(kind, pa.BaseExtensionType | pa.FixedSizeListType)
    return pd.ArrowDtype(kind) if is_unstructured else None
