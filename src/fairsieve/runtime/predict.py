"""Score a file with a saved model, a batch at a time."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from fairsieve.config import SourceFile, load_prediction
from fairsieve.errors import DataWarning, InputError, errors_in, listing
from fairsieve.io.export import write_csv
from fairsieve.io.raw import RawTable
from fairsieve.io.spelling import name_key
from fairsieve.model import Model, load_model
from fairsieve.scratch import scratch_folder
from fairsieve.table.reading.reader import open_reader
from fairsieve.table.reading.sources import likely_sources
from fairsieve.tracking.models import model_data

_OTHER_FORMATS = re.compile(
    r"\.(xls[xmb]?|ods|(nd)?jsonl?|feather|arrow|orc|dta|sav|pkl|h5|xml|html|zip|zst|tar)(\.gz)?$",
    re.IGNORECASE,
)


class _Scored(NamedTuple):
    """A batch of the output."""

    file: str
    given: list[pd.Series]
    """All of the file's columns, including those that have no name."""
    types: pa.Schema | None
    scores: pd.DataFrame


def predict_file(
    location: str,
    file: str,
    out: Path,
    config: Path | None = None,
    reasons: int = 0,
    source: str | None = None,
) -> int:
    """Write the rows of a file, a folder, a pattern or a configured source, in order and with the
    model's columns added. Returns their number."""
    if _OTHER_FORMATS.search(out.name):
        raise InputError(f"--out: {out.name} would hold CSV. End its name in .csv or .parquet.")
    with model_data(location) as folder:
        model = load_model(folder)
    files, options = load_prediction(str(file), config)
    if out.exists() and any(Path(each.path).exists() and out.samefile(each.path) for each in files):
        raise InputError(f"--out is the file being scored, {out}. Choose another name.")
    if options:
        model = model.reading_by(options)
    write = _write_parquet if out.suffix.lower() in (".parquet", ".pq") else _write_csv
    try:
        with scratch_folder(out.parent) as scratch:
            rows = sum(write(_scored(model, files, str(file), reasons, source), scratch / out.name))
            (scratch / out.name).replace(out)
    except OSError as error:
        raise InputError(f"--out: cannot write {out} ({error.strerror}).") from None
    return rows


def _scored(
    model: Model, files: Sequence[SourceFile], subject: str, reasons: int, source: str | None
) -> Iterator[_Scored]:
    for skipped in dict.fromkeys(listing(each.skipped, 3) for each in files if each.skipped):
        _warn(f"{subject}: the subfolders {skipped} were not read. Score each of them separately.")
    seen, names, met = None, list[str](), Counter[str]()
    for file in files:
        usual = model.sources.first_known(likely_sources(file))
        entry = model.as_in_training(file, source or usual)
        with errors_in(file.path), open_reader(entry, model.parser) as reader:
            for batch in reader.batches():
                for warning in batch.raw.warnings:
                    _warn(f"{file.path}: {warning}.")
                sources = model.sources.of_rows(batch, source, usual)
                features = model.features(batch.frame, sources)
                scores = model.score_table(features, sources, batch, reasons)
                met.update(sources.tolist())
                if clash := batch.raw.frame.columns.intersection(scores.columns).tolist():
                    raise InputError(f"it already has a column {clash[0]!r}. Rename or remove it.")
                tally, given = model.watch.tally(features), _given_columns(batch.raw)
                seen = seen + tally if seen else tally
                names = names or [str(each.name) for each in given]
                yield _Scored(file.path, _aligned(given, names), batch.raw.types, scores)
    if seen:
        model.watch.warn(seen, met, f"{subject}: ")
    for doubt in model.sources.doubts(met):
        _warn(f"{subject}: {doubt}")
    if source and not model.own:
        _warn("--source was not used: the model has no own parts.")


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)


def _given_columns(raw: RawTable) -> list[pd.Series]:
    columns = [values for _, values in raw.frame.items()]
    for place, values in sorted(raw.unnamed.items()):
        columns.insert(place, values)
    return columns


def _aligned(columns: list[pd.Series], names: list[str]) -> list[pd.Series]:
    """Put a file's columns in the order and the spelling of the first file, which has `names`."""
    own, wanted = [name_key(each.name) for each in columns], list(map(name_key, names))
    if sorted(own) != sorted(wanted):
        odd = Counter(own) - Counter(wanted) | Counter(wanted) - Counter(own)
        raise InputError(
            f"it differs from the first file in the columns {listing(odd)}, so they cannot share "
            "an output. Score it separately."
        )
    by_key = defaultdict(list)
    for key, values in zip(own, columns, strict=True):
        by_key[key].append(values)
    return [by_key[name_key(name)].pop(0).rename(name) for name in names]


def _write_csv(batches: Iterator[_Scored], path: Path) -> Iterator[int]:
    for batch in batches:
        write_csv(pd.concat([*batch.given, batch.scores], axis=1), path, append=path.exists())
        yield len(batch.scores)


def _write_parquet(batches: Iterator[_Scored], path: Path) -> Iterator[int]:
    first = _as_arrow(next(batches))
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        yield len(first)
        for batch in batches:
            table = _as_arrow(batch)
            if odd := [a.name for a, b in zip(table.schema, first.schema, strict=True) if a != b]:
                raise InputError(
                    f"{batch.file}: it has other types than the first file in {listing(odd)}, and "
                    "Parquet holds one type for a column. Score it separately, or write CSV."
                )
            writer.write_table(table)
            yield len(table)


def _as_arrow(batch: _Scored) -> pa.Table:
    """Columns keep the types that their file states, or else are text, so all batches agree."""
    stated = {name_key(field.name): field.type for field in batch.types or ()}
    columns = {}
    for place, values in enumerate(batch.given):
        name = values.name or f"Unnamed: {place}"  # Parquet needs a name, and this is pandas' own.
        kind = stated.get(name_key(name))
        columns[name] = pa.array(values.astype("str")) if kind is None else pa.array(values, kind)
    return pa.table(columns | {name: pa.array(values) for name, values in batch.scores.items()})
