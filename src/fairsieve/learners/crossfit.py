"""Fitting the pool. Members are compared out of sample, where a specialist can lose."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices
from fairsieve.errors import InputError, require_choice
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.groups.rules import Rule
from fairsieve.learners.correction import cross_fit_correction
from fairsieve.learners.foreign import Foreign
from fairsieve.learners.glm import Link
from fairsieve.learners.levels import Levels
from fairsieve.learners.pool import Member, OutOfSample, Pool
from fairsieve.learners.predictors import BaseLearner, Predictor, takes_weights
from fairsieve.learners.stack.model import MIN_ROWS_FOR_TREES, Stack, cross_fit_stack
from fairsieve.learners.stack.trees import Trees
from fairsieve.learners.views import EncodedFrame
from fairsieve.table.encoding import MAX_LEVELS, Directions, Encoder
from fairsieve.table.examples import Examples
from fairsieve.table.rare import MIN_HOLDERS, with_rare_pooled
from fairsieve.table.target import Target

Base = Literal["stack", "mixed", "linear", "trees"]

FOLDS = 3
MIN_GROUP_ROWS = 30
MAX_CELLS_TIMES_GROUPS = 100_000_000
_MIN_ROWS_TO_STACK = 50
_MAX_LEVELS_IN_A_STACK = 10_000


class MemberPlan(NamedTuple):
    """A member that is yet to be fitted: its kind of model, and its group."""

    learner: BaseLearner
    group: int


class FittedMember(NamedTuple):
    member: Member
    scores: Floats
    """The member's out-of-fold scores on the rows of its group."""


@dataclass(frozen=True)
class TrainingSet:
    """Everything that the fit of a member needs. Members can be fitted in any order."""

    examples: Examples
    """The rows of the shared part: those that are not outvoted, without their sources' levels."""
    given: Examples
    """The same rows as they were given, followed by those that are outvoted."""
    table: EncodedFrame
    target: Target
    groups: tuple[Rule, ...]
    cells: Cells
    folds: Indices
    seed: int
    base_scores: Floats | None = None
    """The first global model's out-of-fold scores, from which corrections start."""
    trees_like: Trees | None = None
    """Trees of fewer rows, whose size and pace a stack takes without trying others."""

    @classmethod
    def of(
        cls,
        examples: Examples,
        target: Target,
        groups: Sequence[Rule],
        seed: int,
        min_group_rows: int = MIN_GROUP_ROWS,
        base: Any = None,
        is_pooled: bool = False,
        levels: Levels | None = None,
        directions: Directions = (),
    ) -> "TrainingSet":
        """Encode the rows and deal them into folds. `is_pooled` says that their rare values have
        been pooled already. A group that a monotone column defines is left out, since scores would
        jump at its edge."""
        groups = [each for each in groups if not dict(directions).keys() & each.columns]
        given, examples = examples.outvoted_last(), examples.supported()
        if levels and (not target.classes or takes_weights(base)):
            total, examples = examples.weights.sum(), levels.removed(examples)
            examples = replace(examples, sampling=examples.sampling.scaled(total))
        frame, sampling = examples.features, examples.sampling
        cells = Cells.of(frame, groups)
        kept = _worth_learning(GroupMeans(cells, sampling), min_group_rows)
        if len(cells) * len(kept) > MAX_CELLS_TIMES_GROUPS:
            raise InputError(
                f"groups: the rows fall into {len(cells):,} combinations of {len(kept):,} groups, "
                f"and the product may be at most {MAX_CELLS_TIMES_GROUPS:,}. Name fewer columns."
            )
        people = given.sampling.people
        shown = given.features if is_pooled else with_rare_pooled(given.features, people)
        table = EncodedFrame(frame, _encoder(shown, given, base, directions))
        useful, folds = tuple(groups[place] for place in kept), sampling.folds(FOLDS, "pool")
        return cls(examples, given, table, target, useful, cells.select(kept), folds, seed)

    def with_groups(self, added: Sequence[Rule]) -> "TrainingSet":
        """The set with more groups. Rows and folds stay, so members fitted so far stay valid."""
        groups = (*self.groups, *added)
        return replace(self, groups=groups, cells=Cells.of(self.table.frame, groups))

    def without(self, columns: Sequence[str], base: Any) -> "TrainingSet":
        """The set without these columns, and with no group but everyone."""
        given, examples = self.given.without(columns), self.examples.without(columns)
        encoder = _encoder(given.features, given, base, self.table.encoder.directions)
        bare = replace(self, given=given, examples=examples, groups=self.groups[:1])
        return replace(bare, table=EncodedFrame(examples.features, encoder)).with_groups([])

    def plan(self, base: Any) -> list[MemberPlan]:
        """The global models, then the specialists. `base` is a `Base` or an unfitted estimator."""
        overall, specialist = [base], base
        if isinstance(base, str):
            require_choice("base", base, get_args(Base))
        if base == "mixed":
            has_trees = len(self.table) >= MIN_ROWS_FOR_TREES
            overall, specialist = (["trees", "linear"] if has_trees else ["linear"]), "linear"
        if base == "stack":
            varies = np.ptp(self.folds) and np.ptp(self.examples.outcomes)
            can_stack = len(self.table) >= _MIN_ROWS_TO_STACK and varies
            overall, specialist = (["stack", "linear"] if can_stack else ["linear"]), "correction"
        if isinstance(base, Foreign):
            specialist = "correction"
        return [MemberPlan(BaseLearner(each, self.seed), 0) for each in overall] + [
            MemberPlan(BaseLearner(specialist, self.seed), group)
            for group in range(1, len(self.groups))
        ]

    def predictor(self, learner: BaseLearner, rows: Indices) -> Predictor:
        outcomes, sampling = self.examples.outcomes[rows], self.examples.sampling[rows]
        return learner.fit(self.table, rows, outcomes, sampling, self.target)

    def assemble(self, fitted: Sequence[FittedMember]) -> OutOfSample:
        members, scores = zip(*fitted, strict=True)
        pool = Pool(self.target, self.table.encoder, self.groups, members)
        known, rows = dict(enumerate(scores)), self.examples
        return OutOfSample(pool, self.table, self.cells, known, rows.outcomes, rows.sampling)


def _encoder(shown: pd.DataFrame, rows: Examples, base: Any, directions: Directions) -> Encoder:
    most = _MAX_LEVELS_IN_A_STACK if base == "stack" else MAX_LEVELS
    encoder = Encoder.fit(shown, rows.weights, most, rows.sampling.people)
    return replace(encoder, directions=directions)


def _worth_learning(groups: GroupMeans, min_rows: int) -> list[int]:
    """Everyone, and each group that is neither tiny nor the same rows as an earlier one."""
    is_large = (groups.rows >= min_rows) & (groups.people() >= min(min_rows, MIN_HOLDERS))
    first_with: dict[bytes, int] = {}
    for group, members in enumerate(groups.cells.membership.T):
        if group == 0 or is_large[group]:
            first_with.setdefault(members.tobytes(), group)
    return list(first_with.values())


def cross_fit(plan: MemberPlan, training: TrainingSet) -> FittedMember:
    """A member's out-of-fold scores. Unless its folds also settle its fit on all rows, as they do
    for a stack or a correction, the member itself is only a name so far."""
    rows, kind, predictor = training.cells.rows_in(plan.group), plan.learner.name, Predictor(None)
    if plan.learner.estimator == "stack":
        predictor, scores = _stack(training)
    elif plan.learner.estimator == "correction":
        predictor, scores = _correction(training, rows)
    else:
        scores = _out_of_fold(plan.learner, training, rows)
    name = f"{kind} for {training.groups[plan.group]}" if plan.group else f"global {kind}"
    return FittedMember(Member(name, plan.group, predictor), scores)


def _out_of_fold(learner: BaseLearner, training: TrainingSet, rows: Indices) -> Floats:
    scores = np.zeros((len(rows), len(training.target.classes) or 1))
    for fold in range(FOLDS):
        is_held = training.folds[rows] == fold
        if is_held.any() and not is_held.all():
            predictor = training.predictor(learner, rows[~is_held])
            scores[is_held] = predictor.scores(training.table, rows[is_held], training.target)
    return scores


def _stack(training: TrainingSet) -> tuple[Predictor, Floats]:
    table, examples, classes = training.table, training.examples, len(training.target.classes)
    stack, scores = cross_fit_stack(
        table.encoder,
        table.view("parts", np.arange(len(table))),
        examples.outcomes,
        examples.sampling,
        training.folds,
        Link(classes),
        training.seed,
        training.trees_like,
    )
    return Predictor(stack, "parts", tuple(range(classes))), scores


def _correction(training: TrainingSet, rows: Indices) -> tuple[Predictor, Floats]:
    assert training.base_scores is not None
    classes = len(training.target.classes)
    correction, scores = cross_fit_correction(
        training.table.design[rows],
        training.base_scores[rows],
        training.examples.outcomes[rows],
        training.examples.sampling.weights[rows],
        training.folds[rows],
        Link(classes),
        training.table.encoder.design_signs != 0,
    )
    return Predictor(correction, "sparse", tuple(range(classes))), scores


def _refitted(member: Member, plan: MemberPlan, training: TrainingSet) -> Member:
    if member.predictor.model is not None:
        return member
    rows = training.cells.rows_in(plan.group)
    return replace(member, predictor=training.predictor(plan.learner, rows))


def fit_member(plan: MemberPlan, training: TrainingSet) -> FittedMember:
    """Cross-fit a member, and then fit it on all the rows of its group."""
    member, scores = cross_fit(plan, training)
    return FittedMember(_refitted(member, plan, training), scores)


FitMembers = Callable[[Sequence[MemberPlan], TrainingSet], Sequence[FittedMember]]


def fit_in_turn(plans: Sequence[MemberPlan], training: TrainingSet) -> list[FittedMember]:
    return [fit_member(plan, training) for plan in plans]


def cross_fit_in_turn(plans: Sequence[MemberPlan], training: TrainingSet) -> list[FittedMember]:
    """Cross-fit each member, for a caller that will `refit` only those that it uses."""
    return [cross_fit(plan, training) for plan in plans]


def fit_pool(
    training: TrainingSet,
    base: Any,
    fit: FitMembers = fit_in_turn,
    earlier: OutOfSample | None = None,
) -> OutOfSample:
    """The pool, with its out-of-fold scores. An `earlier` pool, of fewer groups, is extended."""
    fitted, plans = members_of(earlier) if earlier else [], training.plan(base)
    if base == "stack" or isinstance(base, Foreign):
        fitted = fitted or [*fit(plans[:1], training)]
        training = replace(training, base_scores=fitted[0].scores)
    rest = plans[len(fitted) :]
    return training.assemble([*fitted, *(fit(rest, training) if rest else [])])


def refit_pool(
    earlier: Pool,
    plans: Sequence[MemberPlan],
    used: Collection[int],
    training: TrainingSet,
    fit: FitMembers = fit_in_turn,
) -> OutOfSample:
    """The pool that followed these `plans`, on other rows of the same groups. Only the members that
    are `used` are fitted, and the others keep just their names."""
    nothing = np.empty((0, 0))
    fitted = [FittedMember(replace(m, predictor=Predictor(None)), nothing) for m in earlier.members]
    needed = sorted(earlier.needed_by(used))
    if isinstance(first := earlier.members[0].predictor.model, Stack):
        training = replace(training, trees_like=first.trees)
    if needed[0] == 0:
        (fitted[0],) = fit(plans[:1], training)
        training, needed = replace(training, base_scores=fitted[0].scores), needed[1:]
    members = fit([plans[place] for place in needed], training) if needed else []
    for place, member in zip(needed, members, strict=True):
        fitted[place] = member
    return training.assemble(fitted)


def members_of(held_out: OutOfSample) -> list[FittedMember]:
    members = enumerate(held_out.pool.members)
    return [FittedMember(each, held_out.scores_of(place)) for place, each in members]


def refit(pool: Pool, training: TrainingSet, base: Any, used: Collection[int]) -> Pool:
    """The pool with these members fitted on all the rows of their groups."""
    used = pool.needed_by(used)
    members = (
        _refitted(member, plan, training) if place in used else member
        for place, (member, plan) in enumerate(zip(pool.members, training.plan(base), strict=True))
    )
    return replace(pool, members=tuple(members))


def adopt(name: str, model: Any, training: TrainingSet) -> FittedMember:
    """A member from a model that was fitted elsewhere, so that all rows are new to it."""
    predictor = Predictor.of_fitted(model, training.target)
    scores = predictor.scores(training.table, np.arange(len(training.table)), training.target)
    return FittedMember(Member(name, 0, predictor), scores)
