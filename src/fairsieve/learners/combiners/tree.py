"""The multi-group tree, of Deng and Hsu (ICML 2024)."""

from collections.abc import Sequence

from fairsieve.groups.rules import Rule
from fairsieve.learners.combiners.decision_list import DecisionList, Step
from fairsieve.learners.combiners.risks import Risks


def tree(nodes: Sequence[int], risks: Risks, slack: float) -> DecisionList:
    """Go down the groups in `nodes`, parents first. Each keeps what it inherits, unless another
    member is better there by more than its margin."""
    start = int(risks.of_members[:, 0].argmin())
    losses, steps, margins = risks.losses[:, start].copy(), [], risks.margins(slack)
    for group in nodes:
        member, inside = int(risks.of_members[:, group].argmin()), risks.cells.membership[:, group]
        gain = (losses - risks.losses[:, member])[inside].sum()
        if gain > margins[group] * risks.weights[group]:
            steps.append(Step(group, member))
            losses[inside] = risks.losses[inside, member]
    return DecisionList(start, tuple(steps))


def hierarchy(groups: Sequence[Rule], columns: Sequence[str]) -> list[int]:
    """The groups that nest in the order of `columns`, outermost first."""
    nested = [
        n for n, group in enumerate(groups) if group.columns == list(columns[: len(group.columns)])
    ]
    return sorted(nested[1:], key=lambda place: len(groups[place].columns))
