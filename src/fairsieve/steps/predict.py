"""Score a file with a saved model."""

from pathlib import Path

import pandas as pd

from fairsieve.data.cleaning import clean
from fairsieve.data.files import read_cells
from fairsieve.data.locations import fetch
from fairsieve.data.options import ReadOptions
from fairsieve.data.spelling import name_key
from fairsieve.errors import InputError
from fairsieve.model import Model, describe
from fairsieve.report.tables import write_csv
from fairsieve.scratch import scratch_folder
from fairsieve.tracking.models import model_data


def predict_file(location: str, file: str, out: Path, options: ReadOptions | None = None) -> int:
    """Write the file's rows, in order, with the model's columns added. Returns their number."""
    if out.exists() and Path(file).exists() and out.samefile(file):
        raise InputError(f"--out is the file being scored, {file}. Choose another name.")
    with model_data(location) as folder:
        model = Model.load(folder)
        options = options or ReadOptions.model_validate(describe(folder)["read"])
    try:
        cells = read_cells(fetch(str(file)), options)
        # Settings for the target, or for a dropped column, have nothing to apply to here.
        options = options.for_columns(list(cells.frame.columns), model.schema.names)
        wanted = {*map(name_key, model.schema.names), *map(name_key, options.rename)}
        unused = [name for name in cells.frame.columns if name_key(name) not in wanted]
        scored = model.score_table(clean(cells, options, skip=unused))
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if clash := cells.frame.columns.intersection(scored.columns).tolist():
        raise InputError(f"{file} already has a column {clash[0]!r}. Rename or remove it.")
    _write(pd.concat([cells.frame, scored], axis=1), out)
    return len(scored)


def _write(table: pd.DataFrame, out: Path) -> None:
    try:
        with scratch_folder(out.parent) as scratch:
            draft = scratch / out.name
            if out.suffix == ".parquet":
                table.to_parquet(draft, index=False)
            else:
                write_csv(table, draft)
            draft.replace(out)
    except OSError as error:
        raise InputError(f"--out: cannot write {out} ({error.strerror}).") from None
