"""Hidden strata in the pipeline: found on training rows, and only measured on test rows."""

from dataclasses import replace

import pandas as pd

from fairsieve.config import Config
from fairsieve.learners.pool import OutOfSample
from fairsieve.learners.repair import hidden_strata
from fairsieve.results import StratumRecord
from fairsieve.steps.prepare import Prepared

# A group's excess counts as real at this many paired standard errors.
_NEGLECT_DEVIATE = 1.645


def add_strata(prepared: Prepared, pool: OutOfSample, config: Config) -> Prepared:
    if not config.max_strata:
        return prepared
    found = hidden_strata(pool, pool.losses(0)[1], config.max_strata)
    strata = [rule for rule in found if rule not in prepared.groups]
    training = prepared.training.with_groups(strata)
    return replace(prepared, training=training, groups=[*prepared.groups, *strata], strata=strata)


def stratum_records(before: pd.DataFrame, after: pd.DataFrame) -> list[StratumRecord]:
    """From the strata's rows in the group tables of the global model and the selected one."""
    records = []
    for old, new in zip(before.to_dict("records"), after.to_dict("records"), strict=True):
        is_neglected = old["excess_risk"] > _NEGLECT_DEVIATE * old["excess_error"]
        is_repaired = new["excess_risk"] <= old["excess_risk"] / 2
        records.append(
            StratumRecord(
                rule=new["group"],
                **{key: new[key] for key in ("rows", "risk", "low", "high", "excess_risk")},
                risk_before=old["risk"],
                excess_before=old["excess_risk"],
                finding=("repaired" if is_repaired else "neglected") if is_neglected else "hard",
            )
        )
    return sorted(records, key=lambda record: -(record.risk_before or 0))
