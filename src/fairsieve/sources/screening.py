"""`screen_sources`: a filter on tables that are already in memory."""

from collections.abc import Mapping, Sequence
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
from fairsieve.sources.evidence import Roles
from fairsieve.sources.ruling import rule_on
from fairsieve.sources.verdicts import FALSE_ALARM_RATE, REFERENCE, Filter, Method, Threshold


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
    method: Method = "auto",
    max_bad: int | None = None,
    *,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    trust: Sequence[str] = (),
    exclude: Sequence[str] = (),
    id_column: str | None = None,
    reference: pd.DataFrame | None = None,
    max_discrepancy: Threshold = "calibrated",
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
    method : {"auto", "flea", "discrepancy", "weights", "none"}
        The filter. "auto" needs no count of bad sources, and gives reasons.
    max_bad : int, optional
        How many sources `flea` drops. The default is just under half.
    false_alarm_rate : float, default 0.05
        For "auto", the most that a run on clean sources should reject any.
    trust, exclude : sequence of str
        Sources that are kept, or left out, whatever the filter finds.
    id_column : str, optional
        Identifies rows, and is no feature. It reveals one table sent under several names.
    reference : DataFrame, optional
        Rows that you trust, which the `weights` filter compares each source with.
    max_discrepancy : float, "calibrated" or "theory"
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
    overrides = _as_tuple(trust), _as_tuple(exclude)
    options = Filter(method, max_bad, max_discrepancy, random_state, false_alarm_rate, *overrides)
    options.check(sources)
    if reference is not None and method != "weights":
        raise InputError("a reference is for the weights filter. Pass method='weights'.")
    frames, roles = _reconciled(
        sources, reference, target, protected, _as_tuple(groups), id_column, task
    )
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
    order = [name for name in sources if name not in options.exclude]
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
    declared: tuple[str, ...],
    id_column: str | None,
    task: Task | None,
) -> tuple[dict[str, pd.DataFrame], Roles]:
    typed = {
        name: clean(Cells(frame.rename(columns=str).reset_index(drop=True)), ReadOptions())
        for name, frame in [*sources.items(), (REFERENCE, reference)]
        if frame is not None
    }
    schema = agree_on_schema([typed[name] for name in sources], [id_column] if id_column else [])
    target = find_column(target, schema.names, "target")
    if not schema.without(target, id_column).columns:
        raise InputError(f"the sources share no column to predict {target!r} from.")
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
    id_column = id_column and find_column(id_column, schema.without(target).names, "id_column")
    split_declarations(stack(list(frames.values())).drop(columns=target), declared)
    protected = protected and find_column(protected, schema.without(target).names, "protected")
    return frames, Roles(target, agreed, protected, declared, id_column=id_column)


def _as_tuple(names: Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def _called(name: str) -> str:
    return "the reference" if name == REFERENCE else f"source {name!r}"
