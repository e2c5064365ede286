"""Run a filter on named tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import pandas as pd

from fairsieve.data.agreement import agree_on_schema, agree_on_target
from fairsieve.data.cleaning import clean
from fairsieve.data.dates import expand_dates
from fairsieve.data.files import Cells
from fairsieve.data.frames import stack
from fairsieve.data.options import ReadOptions
from fairsieve.data.spelling import find_column
from fairsieve.data.target import Task
from fairsieve.errors import InputError, counted, listing, require_choice
from fairsieve.groups.declared import split_declarations
from fairsieve.sources.evidence import Evidence, Roles
from fairsieve.sources.pairwise import discrepancy_filter, distance_tables, flea
from fairsieve.sources.verdicts import (
    MIN_VOTERS,
    REFERENCE,
    Filter,
    Method,
    Ruling,
    Threshold,
    Verdict,
)
from fairsieve.sources.weights import weights_filter

_MIN_REFERENCE_ROWS = 10
_FILTERS: dict[str, Callable[[Evidence, Filter], Ruling]] = {
    "flea": flea,
    "discrepancy": discrepancy_filter,
}


def rule_on(
    sources: Mapping[str, pd.DataFrame],
    roles: Roles,
    options: Filter,
    reference: pd.DataFrame | None = None,
) -> Ruling:
    """Judge tables that share a schema and have a target in every row."""
    if options.method == "none":
        return Ruling(dict.fromkeys(sources, Verdict(True, "not screened: the filter is off")))
    if options.method == "weights":
        if reference is None or len(reference) < _MIN_REFERENCE_ROWS:
            raise InputError(
                f"the weights filter needs a reference: at least {_MIN_REFERENCE_ROWS} rows that "
                "you trust, and better a few hundred."
            )
        return weights_filter(Evidence.gather({**sources, REFERENCE: reference}, roles), options)
    if len(sources) < MIN_VOTERS:
        too_few = f"too few sources to vote ({len(sources)}, and it takes {MIN_VOTERS})"
        verdicts = dict.fromkeys(sources, Verdict(True, f"not screened: {too_few}"))
        is_pair = len(sources) == 2
        tables = distance_tables(Evidence.gather(sources, roles), options.method) if is_pair else {}
        return Ruling(verdicts, tables, (f"There are {too_few}, so the run goes on unfiltered.",))
    return _FILTERS[options.method](Evidence.gather(sources, roles), options)


@dataclass(frozen=True)
class Screening:
    """The outcome of `screen_sources`."""

    verdicts: pd.DataFrame
    """One row for each source: `name`, `rows`, `verdict`, `reason`, `notes` and `weight`."""
    distances: dict[str, pd.DataFrame]
    """A table for each kind of distance that the filter measured."""
    notes: list[str]
    """Remarks on the screening as a whole."""

    @property
    def trusted(self) -> list[str]:
        return list(self.verdicts["name"][self.verdicts["verdict"] == "trusted"])


def screen_sources(
    sources: Mapping[str, pd.DataFrame],
    target: str,
    protected: str | None = None,
    groups: Sequence[str] = (),
    method: Method = "flea",
    max_bad: int | None = None,
    *,
    reference: pd.DataFrame | None = None,
    threshold: Threshold = "calibrated",
    task: Task | None = None,
    random_state: int = 0,
) -> Screening:
    """Find the sources that disagree with the majority.

    Parameters
    ----------
    sources : mapping of name to DataFrame
        Tables with the same columns. Every column but the target is a feature.
    target : str
        The column to predict. Rows without one are set aside, with a note.
    protected : str, optional
        The protected column.
    groups : sequence of str
        Columns or rules that define groups.
    method : {"flea", "discrepancy", "weights", "none"}
        The filter.
    max_bad : int, optional
        How many sources `flea` drops. The default is just under half.
    reference : DataFrame, optional
        Rows that you trust, which the `weights` filter compares each source with.
    threshold : float, "calibrated" or "theory"
        The largest discrepancy at which two sources agree, for the `discrepancy` filter.
    task : {"classification", "regression"}, optional
        Inferred from the target by default.
    random_state : int, default 0
        Seeds the filters that draw at random.
    """
    require_choice("method", method, get_args(Method))
    require_choice("task", task, [None, *get_args(Task)])
    if not isinstance(sources, Mapping) or not sources:
        raise InputError("sources must map each source's name to its DataFrame.")
    options = Filter(method, max_bad, threshold, random_state)
    options.check(len(sources))
    if reference is not None and method != "weights":
        raise InputError("a reference is for the weights filter. Pass method='weights'.")
    frames, roles = _reconciled(sources, reference, target, protected, groups, task)
    trusted_rows = frames.pop(REFERENCE, None)
    ruling = rule_on(frames, roles, options, trusted_rows)

    rows = []
    for name, frame in sources.items():
        verdict, unlabelled = ruling.verdicts[name], len(frame) - len(frames[name])
        aside = [f"set aside {counted(unlabelled, 'row')} without a target"] * bool(unlabelled)
        rows.append(
            {
                "name": name,
                "rows": len(frame),
                "verdict": "trusted" if verdict.trusted else "rejected",
                "reason": verdict.reason,
                "notes": "; ".join([*verdict.notes, *aside]),
                "weight": verdict.trusted * verdict.row_weight * len(frames[name]),
            }
        )
    verdicts = pd.DataFrame(rows, index=list(sources))
    verdicts["weight"] /= verdicts["weight"].sum() or 1
    order = list(sources)
    distances = {
        kind: table.loc[order, order if table.shape[1] > 1 else table.columns]
        for kind, table in ruling.distances.items()
    }
    return Screening(verdicts, distances, list(ruling.notes))


def _reconciled(
    sources: Mapping[str, pd.DataFrame],
    reference: pd.DataFrame | None,
    target: str,
    protected: str | None,
    groups: Sequence[str],
    task: Task | None,
) -> tuple[dict[str, pd.DataFrame], Roles]:
    typed = {
        name: clean(Cells(frame.rename(columns=str).reset_index(drop=True)), ReadOptions())
        for name, frame in [*sources.items(), (REFERENCE, reference)]
        if frame is not None
    }
    schema = agree_on_schema([typed[name] for name in sources])
    target = find_column(target, schema.names, "target")
    frames = {}
    for name, frame in typed.items():
        try:
            frames[name] = expand_dates(schema.require(frame)).dropna(subset=target)
        except InputError as error:
            raise InputError(f"{_called(name)}: {error}") from None
        if frames[name].empty:
            raise InputError(
                f"{_called(name)} has no row with a value in {target!r}. Leave it out."
            )
    agreed = agree_on_target([frame[target] for frame in frames.values()], task)
    for name, frame in frames.items():
        if agreed.classes and (odd := set(frame[target].tolist()) - set(agreed.classes)):
            raise InputError(
                f"{_called(name)}: {target!r} has {listing(odd)}, where most sources have "
                f"{listing(agreed.classes)}. Map those values, or leave the source out."
            )
    declared = (groups,) if isinstance(groups, str) else tuple(groups or ())
    split_declarations(stack(list(frames.values())).drop(columns=target), declared)
    protected = protected and find_column(protected, schema.without(target).names, "protected")
    return frames, Roles(target, agreed, protected, declared)


def _called(name: str) -> str:
    return "the reference" if name == REFERENCE else f"source {name!r}"
