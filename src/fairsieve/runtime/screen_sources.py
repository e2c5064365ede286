"""`screen_sources`: screening on tables that are already in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

import pandas as pd

from fairsieve.errors import InputError, errors_in, require_choice
from fairsieve.groups.declared import named_values, split_declarations
from fairsieve.io.cleaning import Columns, clean
from fairsieve.io.dtypes import as_pandas
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.io.spelling import find_column, is_number_column, name_key
from fairsieve.report.findings import finding_record, reason, sentence
from fairsieve.screening.screen import Screened, reference_table, screen
from fairsieve.screening.trusted import lines_of
from fairsieve.screening.verdicts import (
    FALSE_ALARM_RATE,
    REFERENCE,
    DiscrepancyLimit,
    Filter,
    FilterName,
)
from fairsieve.table.accounting import unusable_rows
from fairsieve.table.disclosure import Disclosure, about_person
from fairsieve.table.frames import stack
from fairsieve.table.partitions import RowTable
from fairsieve.table.profiles import Profile
from fairsieve.table.reconcile import reconcile, require_usable
from fairsieve.table.roles import Roles
from fairsieve.table.sentinel_rows import about_sentinels, sentinels_of, without_sentinels
from fairsieve.table.target import Task

_FINDING_COLUMNS = ["source", "kind", "column", "rule", "rows", "detail", "action"]


@dataclass(frozen=True)
class Screening:
    """The outcome of `screen_sources`: its `verdicts`, `findings`, `distances` and `notes`.

    Examples
    --------
    >>> import pandas as pd, fairsieve
    >>> table = pd.DataFrame({"x": range(40), "y": [False, True] * 20})
    >>> fairsieve.screen_sources({"only": table}, "y", method="none").trusted
    ['only']
    """

    __module__ = "fairsieve"  # A pickle then holds the public name.

    verdicts: pd.DataFrame
    """One row for each source: `name`, `rows`, `verdict`, `reason`, `notes`, `weight` (its share
    of the weight in learning) and `rows_used`."""
    distances: dict[str, pd.DataFrame]
    """A table for each kind of distance that the filter measured."""
    notes: list[str]
    """Remarks on the screening as a whole."""
    findings: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_FINDING_COLUMNS))
    """One row for each finding: `source`, `kind`, the `column` at fault, the `rule` that picks its
    rows (None for all), the number of those `rows`, the evidence as `detail`, and the `action` that
    removes its harm: "note", "blank", "set_aside" or "reject"."""

    @property
    def trusted(self) -> list[str]:
        return list(self.verdicts["name"][self.verdicts["verdict"] == "trusted"])


def screen_sources(
    sources: Mapping[str, pd.DataFrame],
    target: str,
    protected: str | Sequence[str] | None = None,
    groups: Sequence[str] = (),
    method: FilterName = "auto",
    max_bad: int | None = None,
    *,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    trust: Sequence[str] = (),
    exclude: Sequence[str] = (),
    id_column: str | None = None,
    weight_column: str | None = None,
    time_column: str | None = None,
    reference: pd.DataFrame | None = None,
    max_discrepancy: DiscrepancyLimit = "calibrated",
    task: Task | None = None,
    random_state: int = 0,
    salvage: bool = True,
    text: Sequence[str] = (),
    keep: Sequence[str] = (),
    keep_extremes: bool = False,
) -> Screening:
    """Find the sources that disagree with the majority.

    Parameters
    ----------
    sources : mapping of name to DataFrame
        Tables with the same columns. Every column that has no other role is a feature.
    target : str
        The column to predict. Rows without one are set aside, with a note.
    protected : str or sequence of str, optional
        The protected columns.
    groups : sequence of str
        Columns or rules that define groups.
    method : {"auto", "flea", "discrepancy", "weights", "none"}
        The filter. "auto" needs no count of bad sources, and gives reasons.
    max_bad : int, optional
        How many sources `flea` drops. The default is just under half.
    false_alarm_rate : float, default 0.05
        For "auto", the share of runs on clean sources that its tests are set to act on any in.
    trust, exclude : sequence of str
        Sources that are kept, or left out, whatever the filter finds.
    id_column : str, optional
        The person of each row. A person's rows count as one draw, and IDs reveal one table sent
        under several names.
    weight_column : str, optional
        Each row's weight within its source. Rows without one above zero are set aside, with a note.
    time_column : str, optional
        When each row arose. Like the two above, it is no feature. Each period of a source is also
        compared with that source's history.
    reference : DataFrame, optional
        Rows that you trust, which the `weights` filter compares each source with.
    max_discrepancy : float, "calibrated" or "theory"
        The largest discrepancy at which two sources agree, for the `discrepancy` filter.
    task : {"classification", "regression"}, optional
        Inferred from the target by default.
    random_state : int, default 0
        Seeds the filters that draw at random.
    salvage : bool, default True
        Blank or set aside only what harms, and use the rest of its source, whose verdict is then
        "trimmed". If False, any finding that acts rejects its whole source.
    text : sequence of str
        Columns of free text. Columns that hold a vector in each row need no naming.
    keep : sequence of str
        Columns that look as if they identified people or rows, and are features all the same.
    keep_extremes : bool, default False
        Use the rows whose numeric target looks like a code for unknown, such as 999999, or is far
        beyond all other values. By default they are set aside, with a note.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 4, 300))
    >>> sources = {f"s{n}": pd.DataFrame({"x": x[n], "y": x[n] > noise[n]}) for n in range(4)}
    >>> sources["s2"]["y"] = ~sources["s2"]["y"]
    >>> screening = screen_sources(sources, target="y")
    >>> screening.trusted
    ['s0', 's1', 's3']
    >>> screening.findings[["source", "kind", "column", "rule", "rows"]]
      source    kind column  rule  rows
    0     s2  labels      y  None   300
    """
    require_choice("method", method, get_args(FilterName))
    require_choice("task", task, [None, *get_args(Task)])
    if not isinstance(sources, Mapping) or not sources:
        raise InputError("sources must map each source's name to its DataFrame.")
    sources, reference = (
        {name: as_pandas(each) for name, each in sources.items()},
        as_pandas(reference),
    )
    if odd := [name for name, each in sources.items() if not isinstance(each, pd.DataFrame)]:
        raise InputError(
            f"source {odd[0]!r} must be a DataFrame, not {type(sources[odd[0]]).__name__}."
        )
    overrides = _as_tuple(trust), _as_tuple(exclude)
    options = Filter(method, max_bad, max_discrepancy, false_alarm_rate, *overrides, salvage)
    options.check(sources)
    if reference is not None and method != "weights":
        raise InputError("a reference is for the weights filter. Pass method='weights'.")
    named = Roles(
        target,
        protected=_as_tuple(protected or ()),
        groups=_as_tuple(groups),
        id_column=id_column,
        time_column=time_column,
        weight_column=weight_column,
    )

    def admitted(named: Roles) -> tuple[RowTable, Disclosure]:
        table, roles = _row_table(sources, reference, named, _as_tuple(text), task, random_state)
        voters = table.of_sources(set(table.by_source) - set(options.exclude))
        if not keep_extremes:
            sentinels = sentinels_of(voters, roles)
            table, voters = (without_sentinels(each, roles, sentinels) for each in (table, voters))
        wanted = named_values(table, roles, _as_tuple(keep))
        return table, Disclosure.of(voters, roles, wanted).with_classes_pooled()

    table, disclosure = admitted(named)
    if reference is None and (person := disclosure.person):
        table, disclosure = admitted(replace(named, id_column=person))
        disclosure = replace(disclosure, notes=[about_person(person), *disclosure.notes])
    table, roles = disclosure.applied_to(table), disclosure.roles
    trusted_rows = None if reference is None else reference_table(table.of_sources([REFERENCE]))
    screened = screen(table.of_sources(sources), roles, options, trusted_rows)

    order = [name for name in sources if name not in options.exclude]
    distances = {
        kind: each.loc[order, order if each.shape[1] > 1 else each.columns]
        for kind, each in screened.result.distances.items()
    }
    found = [
        {"source": name}
        | finding_record(
            each, len(lines_of(each, screened.table.by_source[name], roles))
        ).model_dump()
        for name in sources
        for each in screened.result.verdicts[name].findings
    ]
    findings = pd.DataFrame(found, columns=_FINDING_COLUMNS, dtype=object).astype({"rows": int})
    verdicts = _verdicts(screened, list(sources), roles)
    in_reference = about_sentinels(table.of_sources([REFERENCE]), roles)
    notes = [
        *map(sentence, screened.result.notes),
        *(f"In the reference, {each}." for each in in_reference),
    ]
    return Screening(verdicts, distances, [*notes, *disclosure.notes], findings)


def _row_table(
    sources: Mapping[str, pd.DataFrame],
    reference: pd.DataFrame | None,
    named: Roles,
    text: Sequence[str],
    task: Task | None,
    seed: int,
) -> tuple[RowTable, Roles]:
    """The sources as one table of rows. What the pipeline would quarantine is an error here."""

    def typed(frame: pd.DataFrame, words: Sequence[str] = ()) -> pd.DataFrame:
        raw = RawTable(frame.rename(columns=str).reset_index(drop=True))
        ids, times = ([*filter(None, [name])] for name in (named.id_column, named.time_column))
        return clean(raw, ReadOptions(), Columns([*ids, *words], prose=text, instants=times)).frame

    for name in text:
        find_column(name, sorted({str(c) for frame in sources.values() for c in frame}), "text")
    profiles = {name: [Profile(typed(frame))] for name, frame in sources.items()}
    agreed = reconcile(profiles, named, task=task)
    # Where a source has only NA or only numbers among the others' words, those are words too.
    words = agreed.categories
    if any(
        is_number_column(values) and name_key(name) in map(name_key, words)
        for (profile,) in profiles.values()
        for name, values in profile.sample.items()
    ):
        profiles = {name: [Profile(typed(frame, words))] for name, frame in sources.items()}
        agreed = reconcile(profiles, named, task=task)
    schema, roles = agreed.schema, agreed.roles
    tables, frames = {name: table for name, (table,) in agreed.tables.items()}, {}
    if reference is not None:
        tables[REFERENCE] = schema.conform(typed(reference, words))
    for name, table in tables.items():
        needed = schema.without(*roles.about_rows) if name == REFERENCE else schema
        with errors_in("the reference" if name == REFERENCE else f"source {name!r}"):
            frames[name] = needed.require_whole(table)
            require_usable(frames[name], roles)
    split_declarations(roles.features(stack(list(frames.values()))), roles.groups)
    return RowTable.of_frames(frames, roles, seed), roles


def _verdicts(screened: Screened, names: list[str], roles: Roles) -> pd.DataFrame:
    rows = []
    for name in names:
        verdict, own = screened.result.verdicts[name], screened.table.by_source[name]
        rows.append(
            {
                "name": name,
                "rows": own.uses().total(),
                "verdict": verdict.standing,
                "reason": reason(verdict.reasons),
                "notes": "; ".join(
                    [
                        *map(sentence, verdict.notes),
                        *unusable_rows(own),
                        *about_sentinels(own, roles),
                    ]
                ),
                "weight": verdict.factor * own.column("weight").sum(),
                "rows_used": own.count(),
            }
        )
    verdicts = pd.DataFrame(rows, index=names)
    return verdicts.assign(weight=verdicts["weight"] / (verdicts["weight"].sum() or 1))


def _as_tuple(names: Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
