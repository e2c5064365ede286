"""The pipeline's learners by name. They all combine one pool, which is fitted once."""

from typing import Literal

from fairsieve.learners.decision_list import DecisionList
from fairsieve.learners.ensemble import Combiner
from fairsieve.learners.pool import Labelled
from fairsieve.learners.prepend import prepend
from fairsieve.learners.risks import Risks, Slack, choose_slack

LearnerName = Literal["global", "prepend"]


def learn(name: LearnerName, judged: Labelled, slack: Slack, seed: int) -> Combiner:
    match name:
        case "global":
            return DecisionList()
        case "prepend":
            chosen = choose_slack(slack, judged, "error", prepend, seed)
            return prepend(Risks.of(judged, "error"), chosen)
