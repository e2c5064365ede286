"""Prepend, of Tosh and Hsu (ICML 2022)."""

import numpy as np

from fairsieve.learners.combiners.decision_list import DecisionList, Step
from fairsieve.learners.combiners.risks import Risks


def prepend_rounds(risks: Risks, slack: float) -> DecisionList:
    """One step for each round, until no group is more than its margin from its best member."""
    start = int(risks.of_members[:, 0].argmin())
    best_member, attainable = risks.of_members.argmin(axis=0), risks.of_members.min(axis=0)
    allowed = attainable + risks.margins(slack)
    losses, steps = risks.losses[:, start].copy(), []
    while (violation := risks.by_group(losses) - allowed).max() > 0:
        group = int(violation.argmax())
        steps.append(Step(group, int(best_member[group])))
        inside = risks.cells.membership[:, group]
        losses[inside] = risks.losses[inside, best_member[group]]
    return DecisionList(start, tuple(steps))


def prepend(risks: Risks, slack: float) -> DecisionList:
    """Prepend's decision list, without the steps that later ones shadow."""
    rounds = prepend_rounds(risks, slack)
    decided, kept = np.zeros(len(risks.cells), bool), []
    for step in reversed(rounds.steps):
        if (risks.cells.membership[:, step.group] & ~decided).any():
            kept.append(step)
            decided |= risks.cells.membership[:, step.group]
    return DecisionList(rounds.start, tuple(reversed(kept)))
