"""Screening, for the pipeline and for `screen_sources` alike: filter the sources, give the user
the last word, and mark the rows that are not to be used."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fairsieve.arrays import Indices
from fairsieve.checks.findings import Finding, note, warning
from fairsieve.errors import InputError
from fairsieve.screening.auto.filter import auto
from fairsieve.screening.copies import Copies
from fairsieve.screening.drawn import Drawn
from fairsieve.screening.encoded import EncodedSources
from fairsieve.screening.pairwise import discrepancy_filter, distance_tables, flea
from fairsieve.screening.salvage import salvage
from fairsieve.screening.verdicts import (
    MIN_VOTERS,
    REFERENCE,
    TOO_SMALL,
    VOTING_FILTERS,
    Filter,
    FilterResult,
    Verdict,
    unfiltered,
)
from fairsieve.screening.weights import weights_filter
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part, Use
from fairsieve.workers import workers

_MIN_REFERENCE_ROWS = 10
_MAX_MEAN_WEIGHT = 10
"""In learning, as a multiple of the median source's mean weight."""


@dataclass(frozen=True)
class Screened:
    table: RowTable
    """Only the rows of trusted sources, and the rest of trimmed ones, are in use, each once."""
    result: FilterResult


def screen(
    table: RowTable, roles: Roles, options: Filter, reference: RowTable | None = None
) -> Screened:
    """The filter sees the rows of every part, since the model that ships learns from them all."""
    considered = table.of_sources(set(table.sources) - set(options.exclude))
    copies = Copies.find(considered, roles)
    result = _filtered(copies, options, reference)
    verdicts = dict.fromkeys(table.by_source, TOO_SMALL) | result.verdicts
    if result.has_majority:
        verdicts = {name: _with_a_finding(verdict) for name, verdict in verdicts.items()}
    if options.salvage:
        judged = {name: each for name, each in verdicts.items() if name not in options.trust}
        rest, settled = salvage(copies.table, roles, judged)
        copies, verdicts = replace(copies, table=rest), verdicts | settled
    if roles.weight_column and options.method in VOTING_FILTERS:
        verdicts |= _with_capped_weights(considered, verdicts, options)
    verdicts |= dict.fromkeys(options.exclude, Verdict(False, [note("excluded")]))
    for name in verdicts.keys() & options.trust:
        verdicts[name] = _overruled(verdicts[name], options.salvage)
    verdicts = {name: v if v.is_used else v.acting("reject") for name, v in verdicts.items()}

    used = {name for name in considered.by_source if verdicts[name].is_used}
    left_out = table.of_sources(table.by_source.keys() - considered.by_source.keys())
    table = copies.set_aside(used) + left_out.marked(lambda p: p.set_aside(True, Use.UNTRUSTED))
    for name, originals in copies.shared_rows(used).items():
        verdicts[name] = _counted_once(verdicts[name], table.by_source[name], list(originals))
    has_majority = result.has_majority or bool(used & set(options.trust))
    return Screened(
        table.marked(lambda each: replace(each, factor=verdicts[each.source].factor)),
        replace(result, verdicts=verdicts, has_majority=has_majority),
    )


def _filtered(copies: Copies, options: Filter, reference: RowTable | None) -> FilterResult:
    table, roles = copies.table, copies.roles
    names = table.sources
    if options.method == "none":
        verdict = Verdict(True, [note("filter off")])
        return FilterResult(dict.fromkeys(table.by_source, verdict))
    if options.method == "weights":
        if reference is None or reference.count() < _MIN_REFERENCE_ROWS:
            raise InputError(
                f"the weights filter needs a reference: at least {_MIN_REFERENCE_ROWS} rows that "
                "you trust, and better a few hundred."
            )
        table += reference
    elif len(names) < 2:
        return unfiltered(names, len(names))

    drawn = Drawn.of(table, total=options.sample_rows)
    originals = copies.originals(list(drawn.sizes)) if options.method == "auto" else np.arange(0)
    result = workers().run(lambda: _judged(drawn, roles, options, originals))
    judged = sum(size for name, size in drawn.sizes.items() if name != REFERENCE)
    if judged == (total := copies.table.count()):
        return result
    sampled = note("sampled", judged=judged, total=total, most=max(drawn.sizes.values()))
    return replace(result, notes=(*result.notes, sampled), sampled=(judged, total))


def _judged(drawn: Drawn, roles: Roles, options: Filter, originals: Indices) -> FilterResult:
    sources = EncodedSources.of(drawn, roles, by_period=options.method == "auto")
    if options.method == "weights":
        return weights_filter(sources)
    if len(sources.names) < MIN_VOTERS:
        distances = distance_tables(sources, options.method)
        return replace(unfiltered(sources.names, 2), distances=distances)
    if options.method == "auto":
        return auto(sources, roles, originals, options.false_alarm_rate)
    return (flea if options.method == "flea" else discrepancy_filter)(sources, options)


def _with_a_finding(verdict: Verdict) -> Verdict:
    """A filter that only measures distances cannot say where a source went wrong."""
    if verdict.trusted or verdict.findings:
        return verdict
    facts = {"reasons": verdict.reasons}
    return replace(verdict, findings=[Finding("distance", None, facts, action="reject")])


def _overruled(verdict: Verdict, salvages: bool) -> Verdict:
    if not verdict.trusted:
        kind = "not trimmed" if salvages and verdict.is_confined else "overruled"
        verdict = verdict.noting(note(kind, reasons=verdict.reasons)).acting("note")
    return replace(verdict, trusted=True, reasons=[note("trusted")], factor=verdict.factor or 1.0)


def _with_capped_weights(
    table: RowTable, verdicts: Mapping[str, Verdict], options: Filter
) -> dict[str, Verdict]:
    """A source could pass every check with a few rows, and then outweigh all others."""
    used = table.of_sources({name for name in table.by_source if verdicts[name].is_used})
    means = used.each_source(lambda own: float(own.column("weight").mean()))
    if len(means) < MIN_VOTERS:
        return {}
    usual, capped = float(np.median(list(means.values()))), {}
    for name, mean in means.items():
        if mean > _MAX_MEAN_WEIGHT * usual and name not in options.trust:
            heavy = warning("heavy weights", factor=mean / usual, cap=_MAX_MEAN_WEIGHT)
            verdict = verdicts[name].noting(heavy)
            capped[name] = replace(verdict, factor=_MAX_MEAN_WEIGHT * usual / mean)
    return capped


def _counted_once(verdict: Verdict, source: RowTable, originals: list[str]) -> Verdict:
    name = source.partitions[0].source
    others, is_own = [each for each in originals if each != name], name in originals
    if not source.count():
        verdict = replace(verdict, reasons=[note("all copied", others=others, own=is_own)])
    rows = source.uses()[Use.COPY]
    return verdict.noting(warning("copied rows", rows=rows, others=others, own=is_own))


def reference_table(table: RowTable) -> RowTable:
    """A trusted reference, all of whose rows teach."""
    return table.marked(lambda each: replace(each, source=REFERENCE).with_parts(Part.TRAINING))
