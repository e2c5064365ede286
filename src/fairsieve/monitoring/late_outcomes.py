"""Outcomes that arrive in files of their own, joined to the new rows by their ID."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairsieve.errors import InputError, counted
from fairsieve.io.locations import file_name
from fairsieve.monitoring.batch import BatchPreparer
from fairsieve.table.reading.entries import SourceFile
from fairsieve.table.reading.reader import open_reader
from fairsieve.table.reading.sources import files_by_source
from fairsieve.table.rows import Rows


def with_late_outcomes(
    rows: Rows, files: Sequence[SourceFile], preparer: BatchPreparer, is_sample: bool
) -> tuple[Rows, list[str]]:
    """The rows with those outcomes, and notes. Files that have the time column are joined by the
    time too, since a person may have several rows."""
    parts, strangers = [], 0
    for entry in (each for own in files_by_source(files, True) for each in own):
        try:
            with open_reader(entry, preparer.parser) as reader:
                for batch in reader.batches():
                    found = preparer.outcomes_of(batch, reader).dropna(subset="outcome")
                    parts.append(found[is_known := found["person"].isin(rows.people)])
                    strangers += int((~is_known).sum())
        except InputError as error:
            raise InputError(f"{file_name(entry.path)}: {error}") from None
    if not parts or not len(late := pd.concat(parts).drop_duplicates()):
        raise InputError(
            f"outcomes: none has the {preparer.names.id_column!r} of a new row. Check the files."
        )
    keys = ["person", "time"] if late["time"].notna().all() else ["person"]
    if clashes := int((late := late[[*keys, "outcome"]].drop_duplicates()).duplicated(keys).sum()):
        raise InputError(
            f"outcomes: {counted(clashes, 'row')} give another outcome to the same "
            f"{preparer.names.id_column!r}. Keep one for each, or add the time column."
        )
    joined = rows.meta[keys].merge(late, "left", keys)["outcome"].to_numpy()
    strangers += len(late) - len(late.merge(rows.meta[keys].drop_duplicates(), on=keys))
    notes = [f"Joined {counted(int(np.sum(~np.isnan(joined))), 'outcome')} from their own files."]
    if strangers and not is_sample:
        notes.append(f"{counted(strangers, 'outcome')} there belonged to no new row.")
    return rows.with_meta(outcome=np.where(np.isnan(joined), rows.meta["outcome"], joined)), notes
