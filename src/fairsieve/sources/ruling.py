"""Apply a filter, and then the user's last word."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from fairsieve.errors import InputError
from fairsieve.sources.auto.copies import originals
from fairsieve.sources.auto.filter import auto
from fairsieve.sources.evidence import Evidence, Roles
from fairsieve.sources.pairwise import discrepancy_filter, distance_tables, flea
from fairsieve.sources.verdicts import MIN_VOTERS, REFERENCE, Filter, Ruling, Verdict, unfiltered
from fairsieve.sources.weights import weights_filter

_MIN_REFERENCE_ROWS = 10


def rule_on(
    sources: Mapping[str, pd.DataFrame],
    roles: Roles,
    options: Filter,
    reference: pd.DataFrame | None = None,
) -> Ruling:
    """Judge tables that share a schema and have a target in every row."""
    considered = {name: frame for name, frame in sources.items() if name not in options.exclude}
    ruling = _filtered(considered, roles, options, reference)
    verdicts = (
        dict.fromkeys(options.exclude, Verdict(False, "excluded by the user")) | ruling.verdicts
    )
    for name in options.trust:
        found = verdicts.get(name, Verdict(True, ""))
        overruled = () if found.trusted else (f"the filter would reject it: {found.reason}",)
        verdicts[name] = Verdict(
            True, "trusted by the user", found.notes + overruled, found.row_weight or 1.0
        )
    has_majority = ruling.has_majority or any(name in sources for name in options.trust)
    return replace(ruling, verdicts=verdicts, has_majority=has_majority)


def _filtered(
    sources: Mapping[str, pd.DataFrame],
    roles: Roles,
    options: Filter,
    reference: pd.DataFrame | None,
) -> Ruling:
    if options.method == "none":
        return Ruling(dict.fromkeys(sources, Verdict(True, "not screened: the filter is off")))
    if options.method == "weights":
        if reference is None or len(reference) < _MIN_REFERENCE_ROWS:
            raise InputError(
                f"the weights filter needs a reference: at least {_MIN_REFERENCE_ROWS} rows that "
                "you trust, and better a few hundred."
            )
        return weights_filter(Evidence.gather({**sources, REFERENCE: reference}, roles), options)
    if len(sources) < 2:
        return unfiltered(sources, len(sources))

    evidence = Evidence.gather(sources, roles)
    if len(sources) < MIN_VOTERS:
        return replace(unfiltered(sources, 2), distances=distance_tables(evidence, options.method))
    if options.method == "auto":
        copies = originals(evidence, sources, roles.id_column)
        return auto(evidence, roles, copies, options.false_alarm_rate)
    return (flea if options.method == "flea" else discrepancy_filter)(evidence, options)
