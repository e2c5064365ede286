"""What every estimator shares: how it reads new rows, and how it pickles.

A pickle names the estimator's public class, which is why each sets its `__module__`. Its fitted
parts are plain data in the form of docs/model-format.md, so that the classes behind them may move.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fairsieve.arrays import Floats
from fairsieve.errors import DataWarning, InputError, require_known_format
from fairsieve.estimators.inputs import as_frame, as_names, as_sources
from fairsieve.io.spelling import find_column
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.levels import Levels
from fairsieve.learners.monotone import directions_of
from fairsieve.learners.own import OwnParts
from fairsieve.learners.protected import among_protected, require_features
from fairsieve.legacy.estimators import upgraded_state
from fairsieve.model import document
from fairsieve.model.sources import KnownSources
from fairsieve.model.storage import FORMAT
from fairsieve.model.stored import Inline, Json, read_rule, write_rule
from fairsieve.screening.vote import hold_vote
from fairsieve.table.encoding import Directions
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target

_FORMAT_KEY = "_fairsieve_format"
_INLINE = Inline()


def _write_ensemble(ensemble: Ensemble) -> Json:
    target = document.write_target(ensemble.pool.target)
    return {"target": target} | document.write_ensemble(ensemble, _INLINE)


def _read_ensemble(stored: Json) -> Ensemble:
    return document.read_ensemble(stored, document.read_target(stored["target"]), _INLINE)


_FITTED_PARTS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "_ensemble": (_write_ensemble, _read_ensemble),
    "_own": (
        lambda own: document.write_own_parts(own, _INLINE),
        lambda stored: document.read_own_parts(stored, _INLINE),
    ),
    "_rule": (document.write_decision, document.read_decision),
    "_adjustment": (
        lambda adjustment: document.write_adjustment(adjustment, _INLINE),
        lambda stored: document.read_adjustment(stored, _INLINE),
    ),
    "_values": (lambda rules: [*map(write_rule, rules)], lambda stored: [*map(read_rule, stored)]),
}
"""The attributes that hold our own classes, each with its writer and its reader. The names of all
fitted attributes are keys of the pickle's format."""


class Estimator(BaseEstimator):
    protected: Any
    use_protected: Any
    monotone: Any
    _own: OwnParts | None = None
    _unread: Sequence[str] = ()
    """The protected columns that `predict` does not need."""

    def _protected_in(self, frame: pd.DataFrame) -> tuple[list[str], list[str]]:
        """The protected columns, and those of them that no score may use."""

        def columns(setting: str) -> list[str]:
            names = as_names(getattr(self, setting), frame, setting)
            return list(dict.fromkeys(find_column(each, frame.columns, setting) for each in names))

        protected = columns("protected")
        used = [among_protected(n, protected, "use_protected") for n in columns("use_protected")]
        return protected, [name for name in protected if name not in used]

    def _directions(self, frame: pd.DataFrame, hidden: Sequence[str], target: Target) -> Directions:
        if not isinstance(monotone := self.monotone or {}, Mapping):
            raise InputError(f"monotone must be a dict such as {{'age': 'up'}}, not {monotone!r}.")
        names = as_names(list(monotone), frame, "monotone")
        directions = directions_of(dict(zip(names, monotone.values(), strict=True)), frame, target)
        require_features(frame, hidden, directions)
        return directions

    def _voted(self, rows: Examples, target: Target, seed: int) -> tuple[Examples, Levels | None]:
        """The rows with those marked that are outvoted, and their sources' levels."""
        if not (vote := hold_vote(rows, target, seed)):
            self.__dict__.pop("rows_outvoted_", None)
            return rows, None
        outvoted = vote.outvoted(rows)
        counts = pd.Series(outvoted).groupby(rows.source_names.to_numpy()).sum()
        self.rows_outvoted_ = dict(zip(counts.index, counts.tolist(), strict=True))
        return replace(rows, outvoted=outvoted), vote.levels

    def _scores_of(self, ensemble: Ensemble, frame: pd.DataFrame, sources: Any) -> Floats:
        """The shared part's scores, with the own part of each row's source if it has one."""
        members, names = ensemble.pool.predict_members(frame), as_sources(sources, frame)
        scores = ensemble.blend(members)
        if names is None:
            return scores
        if not self._own:
            message = "sources was not used: the estimator was not fitted on several sources."
            warnings.warn(message, DataWarning, stacklevel=4)
            return scores
        for doubt in KnownSources(None, self._own.sources, {}).doubts(set(names.unique())):
            warnings.warn(doubt, DataWarning, stacklevel=4)
        placed = self._own.place(names, members.table.codes)
        return ensemble.bounded(self._own.applied(scores, placed))

    def _frame(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "rules_")
        return as_frame(self, X, reset=False, unused=self._unread)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> Json:
        state = vars(self) | {_FORMAT_KEY: FORMAT}
        for name, (write, _) in _FITTED_PARTS.items():
            if state.get(name) is not None:
                state[name] = write(state[name])
        return state

    def __setstate__(self, state: Json) -> None:
        if _FORMAT_KEY not in state:
            self.__dict__.update(upgraded_state(state))
            return
        state = dict(state)
        require_known_format(f"the pickled {type(self).__name__}", state.pop(_FORMAT_KEY), FORMAT)
        for name, (_, read) in _FITTED_PARTS.items():
            if state.get(name) is not None:
                state[name] = read(state[name])
        self.__dict__.update(state)
