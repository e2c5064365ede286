"""The stage after screening: hold the vote on a sample, and mark the outvoted rows of the table."""

from dataclasses import replace

import pandas as pd

from fairsieve.groups.samples import stratified_sample
from fairsieve.io.locations import short_names
from fairsieve.io.spelling import repeated
from fairsieve.screening.settings import ScreeningSettings
from fairsieve.screening.trusted import TrustedRows
from fairsieve.screening.vote import Vote, hold_vote
from fairsieve.table.examples import Examples
from fairsieve.table.frames import stack
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles
from fairsieve.workers import workers


def vote_on_rows(trusted: TrustedRows, roles: Roles, config: ScreeningSettings) -> TrustedRows:
    """The trusted rows with the sources' levels, and with those marked that are outvoted. Under a
    reference there is neither, since most sources may then be bad."""
    if trusted.reference is not None or trusted.result.status == "no_majority":
        return trusted
    table, vote = outvote(
        trusted.table, roles, config.filter != "none", config.seed, config.sample_rows
    )
    listed = table.of_sources({each.source for each in table.partitions if each.rows_outvoted})
    lines = listed.each_source(_lines)
    sources = [
        each.model_copy(update={"rows_outvoted": len(lines.get(each.name, ()))})
        for each in trusted.result.sources
    ]
    bags, levels = (vote.bags_of_sources(), vote.levels) if vote else ([], None)
    result = trusted.result.model_copy(update={"sources": sources, "vote_bags": bags})
    return replace(trusted, table=table, result=result, outvoted=lines, levels=levels)


def outvote(
    table: RowTable, roles: Roles, outvotes: bool, seed: int, most: int
) -> tuple[RowTable, Vote | None]:
    """The table with its outvoted rows marked, and the vote, which sees at most so many rows."""
    if len(table.sources) < 2:
        return table, None
    rows = Examples.to_learn_from(
        stratified_sample(table, most, roles).in_order(), roles
    ).condensed()
    vote = workers().run(lambda: hold_vote(rows, roles.target, seed, outvotes))
    if not vote or not vote.models:
        return table, vote
    chosen = table.choose(lambda own: vote.outvoted(Examples.of(own, roles)))
    pairs = zip(table.partitions, chosen, strict=True)
    marked = (replace(each, outvoted=own) if own.any() else each for each, own in pairs)
    return RowTable(list(marked)), vote


def _lines(source: RowTable) -> pd.DataFrame:
    names = short_names(each.file for each in source.partitions)

    def lines(rows: Partition) -> pd.DataFrame:
        found = rows.given_frame.index[rows.outvoted & rows.used()]
        return pd.DataFrame({"file": repeated(names[rows.file], len(found)), "line": found})

    return stack(list(map(lines, source.partitions)))
