"""Score a file with a saved model, a batch at a time."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from fairsieve.data.batches import read_batches
from fairsieve.data.cleaning import clean
from fairsieve.data.files import Cells
from fairsieve.data.options import ReadOptions
from fairsieve.data.spelling import name_key
from fairsieve.errors import InputError
from fairsieve.model import Model, describe
from fairsieve.report.tables import write_csv
from fairsieve.scratch import scratch_folder
from fairsieve.tracking.models import model_data

Scored = tuple[Cells, pd.DataFrame]


def predict_file(location: str, file: str, out: Path, options: ReadOptions | None = None) -> int:
    """Write the file's rows, in order, with the model's columns added. Returns their number."""
    if out.exists() and Path(file).exists() and out.samefile(file):
        raise InputError(f"--out is the file being scored, {file}. Choose another name.")
    with model_data(location) as folder:
        model = Model.load(folder)
        options = options or ReadOptions.model_validate(describe(folder)["read"])
    write = _write_parquet if out.suffix == ".parquet" else _write_csv
    try:
        with scratch_folder(out.parent) as scratch:
            rows = sum(write(_scored(model, str(file), options), scratch / out.name))
            (scratch / out.name).replace(out)
    except OSError as error:
        raise InputError(f"--out: cannot write {out} ({error.strerror}).") from None
    return rows


def _scored(model: Model, file: str, options: ReadOptions) -> Iterator[Scored]:
    try:
        for cells in read_batches(file, options):
            # Settings for the target, or for a dropped column, have nothing to apply to here.
            own = options.for_columns(list(cells.frame.columns), model.schema.names)
            wanted = {*map(name_key, model.schema.names), *map(name_key, own.rename)}
            unused = [name for name in cells.frame.columns if name_key(name) not in wanted]
            scores = model.score_table(clean(cells, own, skip=unused))
            if clash := cells.frame.columns.intersection(scores.columns).tolist():
                raise InputError(f"it already has a column {clash[0]!r}. Rename or remove it.")
            yield cells, scores
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _write_csv(batches: Iterator[Scored], path: Path) -> Iterator[int]:
    for cells, scores in batches:
        write_csv(pd.concat([cells.frame, scores], axis=1), path, append=path.exists())
        yield len(scores)


def _write_parquet(batches: Iterator[Scored], path: Path) -> Iterator[int]:
    tables = (_as_arrow(*batch) for batch in batches)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            yield len(table)


def _as_arrow(cells: Cells, scores: pd.DataFrame) -> pa.Table:
    """Columns keep the types that their file states, or else are text, so all batches agree."""
    stated = {field.name: field.type for field in cells.types or ()}
    columns = {
        name: pa.array(values, stated[name]) if name in stated else pa.array(values.astype("str"))
        for name, values in cells.frame.items()
    }
    return pa.table(columns | {name: pa.array(values) for name, values in scores.items()})
