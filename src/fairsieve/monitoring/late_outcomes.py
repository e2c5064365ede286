"""Outcomes that arrive in files of their own, joined to the new rows by their ID."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from fairsieve.errors import InputError, counted, errors_in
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
    for entry in chain(*files_by_source(files, True)):
        with errors_in(file_name(entry.path)), open_reader(entry, preparer.parser) as reader:
            for batch in reader.batches():
                found = preparer.outcomes_of(batch, reader).dropna(subset="outcome")
                parts.append(found[is_known := found["person"].isin(rows.people)])
                strangers += int((~is_known).sum())
    if not parts or not len(late := pd.concat(parts).drop_duplicates()):
        raise InputError(
            f"outcomes: none has the {preparer.names.id_column!r} of a new row. Check the files."
        )
    own, notes = rows.meta[["person", "time"]], []
    keys = ["person", "time"] if late["time"].count() and own["time"].count() else ["person"]
    if "time" in keys:
        if timeless := int(late["time"].isna().sum()):
            notes.append(f"Left out {counted(timeless, 'outcome')} without a time.")
        late = late.dropna(subset="time")
        if not (late["time"] % 1).any():  # They give only the day.
            own = own.assign(time=np.floor(own["time"]))
    if clashes := int((late := late[[*keys, "outcome"]].drop_duplicates()).duplicated(keys).sum()):
        fix = "" if "time" in keys else ", or give both files the time column"
        raise InputError(
            f"outcomes: {counted(clashes, 'row')} give another outcome to the same "
            f"{preparer.names.id_column!r}. Keep one for each{fix}."
        )
    joined = own[keys].merge(late, "left", keys)["outcome"].to_numpy()
    if not (count := int(np.sum(~np.isnan(joined)))):
        raise InputError(
            "outcomes: none has both the ID and the time of a new row. Give each the time of its "
            "row, or leave that column out."
        )
    strangers += len(late) - len(late.merge(own[keys].drop_duplicates(), on=keys))
    notes.append(f"{counted(count, 'row')} got an outcome from the files of outcomes.")
    if strangers and not is_sample:
        notes.append(f"{counted(strangers, 'outcome')} there belonged to no new row.")
    return rows.with_meta(outcome=np.where(np.isnan(joined), rows.meta["outcome"], joined)), notes
