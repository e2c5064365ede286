"""The rows that screening lets through, and where the rows of its findings are."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fairsieve.checks.findings import Finding
from fairsieve.io.conventions import Formats
from fairsieve.io.locations import short_names
from fairsieve.io.options import ReadOptions
from fairsieve.io.spelling import as_text, repeated
from fairsieve.learners.levels import Levels
from fairsieve.results import Result
from fairsieve.screening.salvage import rows_of
from fairsieve.table.frames import stack
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles

FINDINGS, OUTVOTED = "findings", "outvoted"


@dataclass(frozen=True)
class TrustedRows:
    """What screening hands to training."""

    table: RowTable
    result: Result
    """The record so far: everything but the learners."""
    reference: RowTable | None
    """The trusted reference, if the weights filter is used."""
    reading: ReadOptions
    formats: Formats
    """How the files of the sources in use were read, which is how the model will read."""
    source_reading: Mapping[str, ReadOptions]
    """The settings of each source that has more of its own, the same in all of its files."""
    findings: Mapping[str, pd.DataFrame]
    """For each source that has any, the file and line of each of their rows."""
    outvoted: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """The same for the rows that are outvoted."""
    levels: Levels | None = None
    """The sources' levels, if there are several sources."""

    @property
    def listings(self) -> dict[str, Mapping[str, pd.DataFrame]]:
        """The lists of rows, by the folder of the output that holds them."""
        return {FINDINGS: self.findings, OUTVOTED: self.outvoted}


def lines_of(finding: Finding, source: RowTable, roles: Roles) -> pd.DataFrame:
    """The file and line of each row that a finding is about. The rows' values are left out."""
    rule = str(finding.rule) if finding.rule else None
    names = short_names(each.file for each in source.partitions)

    def lines(rows: Partition) -> pd.DataFrame:
        found = rows.given_frame.index[rows_of(finding, rows, roles)].to_numpy()
        texts = {
            "file": names[rows.file],
            "kind": finding.kind,
            "column": finding.column,
            "rule": rule,
        }
        texts["action"] = finding.action
        table = pd.DataFrame({key: repeated(text, len(found)) for key, text in texts.items()})
        table.insert(1, "line", found)
        return table

    return stack(list(map(lines, source.partitions)))


def outcomes_of(finding: Finding, source: RowTable, roles: Roles) -> dict[str, int]:
    """How many of a finding's rows have each of two classes, if it is about the labels."""
    target, counts = roles.target, np.zeros(2, int)
    if finding.column != roles.target_column or len(target.classes) != 2:
        return {}
    for rows in source.partitions:
        labels = rows.frame[roles.target_column][rows_of(finding, rows, roles)].dropna()
        counts += np.bincount(target.encode(labels), minlength=2)
    return dict(zip(map(as_text, target.classes), counts.tolist(), strict=True))


def still_blanked(table: RowTable, roles: Roles) -> dict[str, tuple[str, ...]]:
    """Each source's columns that are blanked in its latest rows, or in all if rows have no time.
    Nothing shows that the source has mended them."""

    def of_source(own: RowTable) -> tuple[str, ...]:
        times = own.column("time")
        is_latest = times == times.max() if roles.time_column else np.ones(len(times), bool)

        def is_blanked(name: str) -> bool:
            masks = (
                np.broadcast_to(p.blanked.get(name, False), len(p))[p.used()]
                for p in own.partitions
            )
            return bool(np.concatenate(list(masks))[is_latest].all())

        names = {name for each in own.partitions for name in each.blanked}
        return tuple(filter(is_blanked, sorted(names)))

    at_fault = {each.source for each in table.partitions if each.blanked} & set(table.sources)
    found = table.of_sources(at_fault).each_source(of_source)
    return {name: columns for name, columns in found.items() if columns}
