"""Score a file with a saved model, a batch at a time."""

import re
import warnings
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from fairsieve.errors import DataWarning, InputError
from fairsieve.io.batches import read_batches
from fairsieve.io.export import write_csv
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.model import Model, load_model
from fairsieve.model.reading.evidence import Evidence
from fairsieve.scratch import scratch_folder
from fairsieve.tracking.models import model_data

_OTHER_FORMATS = re.compile(
    r"\.(xls[xmb]?|ods|(nd)?jsonl?|feather|arrow|orc|dta|sav|pkl|h5|xml|html|zip|zst|tar)(\.gz)?$",
    re.IGNORECASE,
)

Scored = tuple[RawTable, pd.DataFrame]


def predict_file(
    location: str, file: str, out: Path, options: ReadOptions | None = None, reasons: int = 0
) -> int:
    """Write the file's rows, in order, with the model's columns added. Returns their number."""
    if out.exists() and Path(file).exists() and out.samefile(file):
        raise InputError(f"--out is the file being scored, {file}. Choose another name.")
    if _OTHER_FORMATS.search(out.name):
        raise InputError(f"--out: {out.name} would hold CSV. End its name in .csv or .parquet.")
    with model_data(location) as folder:
        model = load_model(folder)
    if options:
        model = model.reading_by(options)
    write = _write_parquet if out.suffix.lower() in (".parquet", ".pq") else _write_csv
    try:
        with scratch_folder(out.parent) as scratch:
            rows = sum(write(_scored(model, str(file), reasons), scratch / out.name))
            (scratch / out.name).replace(out)
    except OSError as error:
        raise InputError(f"--out: cannot write {out} ({error.strerror}).") from None
    return rows


def _scored(model: Model, file: str, reasons: int) -> Iterator[Scored]:
    evidence, seen = Evidence(), None
    try:
        for raw in read_batches(file, model.reading, model.reader.holds_totals):
            for warning in raw.warnings:
                warnings.warn(f"{file}: {warning}.", DataWarning, stacklevel=1)
            typed = model.read(raw, evidence)
            scores = model.score_table(features := model.features(typed.frame), raw, reasons)
            tally = model.watch.tally(features)
            seen = seen + tally if seen else tally
            if clash := raw.frame.columns.intersection(scores.columns).tolist():
                raise InputError(f"it already has a column {clash[0]!r}. Rename or remove it.")
            yield raw, scores
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if seen:
        model.watch.warn(seen, f"{file}: ")


def _given_columns(raw: RawTable) -> list[pd.Series]:
    """All of the file's columns in their order, with those that have no name."""
    columns = [values for _, values in raw.frame.items()]
    for place, values in sorted(raw.unnamed.items()):
        columns.insert(place, values)
    return columns


def _write_csv(batches: Iterator[Scored], path: Path) -> Iterator[int]:
    for raw, scores in batches:
        write_csv(pd.concat([*_given_columns(raw), scores], axis=1), path, append=path.exists())
        yield len(scores)


def _write_parquet(batches: Iterator[Scored], path: Path) -> Iterator[int]:
    tables = (_as_arrow(*batch) for batch in batches)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            yield len(table)


def _as_arrow(raw: RawTable, scores: pd.DataFrame) -> pa.Table:
    """Columns keep the types that their file states, or else are text, so all batches agree."""
    stated = {field.name: field.type for field in raw.types or ()}
    columns = {}
    for place, values in enumerate(_given_columns(raw)):
        name = values.name or f"Unnamed: {place}"  # Parquet needs a name, and this is pandas' own.
        is_stated = name in stated
        columns[name] = (
            pa.array(values, stated[name]) if is_stated else pa.array(values.astype("str"))
        )
    return pa.table(columns | {name: pa.array(values) for name, values in scores.items()})
