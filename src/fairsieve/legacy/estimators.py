"""Estimators of formats 1 and 2 were pickled with their attributes as they were."""

from typing import Any

from fairsieve.learners.combiners.decision_list import DecisionList
from fairsieve.learners.ensemble import Ensemble


def upgraded_state(state: dict[str, Any]) -> dict[str, Any]:
    """Such an estimator's attributes, as today's class has them."""
    added: dict[str, Any] = dict.fromkeys(["protected", "use_protected", "monotone"])
    if "tolerance" in state:
        added["equalise"] = None
        # Their scores used the protected column unless they were blind, and a clone's still do.
        if state.get("blind"):
            added["_unread"] = state.get("_protected", [])
        else:
            added["use_protected"] = state["protected"]
    if "rules_" in state:
        added |= {"_names": None, "_flags": [], "_durations": []}
    if "groups" in state:
        added |= {"loss": "error", "text": None}
    if "_pool" in state:
        added |= {"_rule": None, "_ensemble": None}
        if pool := state["_pool"]:
            added["_ensemble"] = Ensemble(pool, DecisionList())
    return added | {key: each for key, each in state.items() if key not in ("_pool", "perfect_")}
