"""A model as JSON, NumPy arrays and LightGBM's text. docs/model-format.md describes it.

Every key is spelled out, so that no class or field of the code is part of the format. Keys
and kinds may be added. None that exists may change its meaning, so one reader serves formats 2
and 3.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.calibration import Calibration
from fairsieve.learners.combiners.decision_list import DecisionList, Step
from fairsieve.learners.combiners.group_vote import Vote
from fairsieve.learners.combiners.sleeping_experts import Mixture
from fairsieve.learners.decision.policy import Policy
from fairsieve.learners.decision.rule import DecisionRule, GroupCutoffs
from fairsieve.learners.ensemble import Combiner, Ensemble
from fairsieve.learners.fair.offset import Offset
from fairsieve.learners.fair.penalty import Adjustment, Penalised
from fairsieve.learners.glm import Link
from fairsieve.learners.guard import Guard
from fairsieve.learners.multicalibration import Patch
from fairsieve.learners.own import OwnParts, SourceNames
from fairsieve.learners.pool import Member, Pool
from fairsieve.legacy.thresholds import Thresholds
from fairsieve.model.features import read_encoder, write_encoder
from fairsieve.model.members import read_predictor, write_predictor
from fairsieve.model.model import Model
from fairsieve.model.stored import (
    Files,
    Json,
    Store,
    of_kind,
    read_column,
    read_rule,
    write_column,
    write_rule,
)
from fairsieve.model.summaries import read_summary, write_summary
from fairsieve.table.schema import Schema
from fairsieve.table.target import Target


def write(model: Model, folder: Path) -> Json:
    files = Files(folder)
    return {
        "bands": {name: list(cuts) for name, cuts in model.bands.items()},
        "columns": list(map(write_column, model.schema.columns)),
        "target": write_target(model.target),
        **write_ensemble(model.ensemble, files),
        "decision": model.decision and write_decision(model.decision),
        # A guard is a kind of adjustment, so that a reader which lacks it refuses the model.
        "adjustment": _write_guard(model.guard, files)
        if model.guard
        else model.adjustment and write_adjustment(model.adjustment, files),
        "summary": model.summary and write_summary(model.summary, files),
        "own_parts": model.own and write_own_parts(model.own, files),
        "blanked": {name: list(columns) for name, columns in model.blanked.items()},
        "reason_wording": dict(model.wording),
        "files": files.hashes,
    }


def read(stored: Json, folder: Path) -> Json:
    """The arguments of `Model`."""
    files, target = Files(folder, stored["files"]), read_target(stored["target"])
    parts = {
        "schema": Schema(tuple(map(read_column, stored["columns"]))),
        "ensemble": read_ensemble(stored, target, files),
        "decision": stored["decision"] and read_decision(stored["decision"]),
        "bands": stored["bands"],
        "summary": stored.get("summary") and read_summary(stored["summary"], files),
        "own": stored.get("own_parts") and read_own_parts(stored["own_parts"], files),
        "blanked": stored.get("blanked", {}),
        "wording": stored.get("reason_wording", {}),
    }
    if (adjustment := stored["adjustment"]) and adjustment["kind"] == "guard":
        bags = [read_ensemble(each, target, files) for each in adjustment["bags"]]
        return parts | {"guard": Guard(adjustment["sources"], bags)}
    return parts | {"adjustment": adjustment and read_adjustment(adjustment, files)}


def write_target(target: Target) -> Json:
    return {key: getattr(target, key) for key in ("classes", "positive", "span", "favourable")}


def read_target(stored: Json) -> Target:
    return Target(
        tuple(stored["classes"]), stored["positive"], stored["span"], stored.get("favourable")
    )


def write_ensemble(ensemble: Ensemble, files: Store) -> Json:
    pool, calibration = ensemble.pool, ensemble.calibration
    return {
        "features": write_encoder(pool.encoder, files),
        "groups": list(map(write_rule, pool.groups)),
        "members": [
            {"name": each.name, "group": each.group} | write_predictor(each.predictor, files)
            for each in pool.members
        ],
        "combiner": _write_combiner(ensemble.combiner, files),
        "calibration": calibration and _write_calibrations(calibration, ensemble.patches),
        "bounds": [None if np.isinf(each) else each for each in ensemble.bounds],
    }


def read_ensemble(stored: Json, target: Target, files: Store) -> Ensemble:
    encoder = read_encoder(stored["features"], files)
    members = (
        Member(each["name"], each["group"], read_predictor(each, files, encoder))
        for each in stored["members"]
    )
    pool = Pool(target, encoder, tuple(map(read_rule, stored["groups"])), tuple(members))
    calibrations = _read_calibrations(stored["calibration"]) if stored["calibration"] else ()
    ensemble = Ensemble(pool, _read_combiner(stored["combiner"], files), *calibrations)
    low, high = stored.get("bounds", (None, None))
    bounds = -np.inf if low is None else low, np.inf if high is None else high
    return replace(ensemble, bounds=bounds)


def _write_combiner(combiner: Combiner, files: Store) -> Json:
    match combiner:
        case DecisionList(start, steps, by_vote):
            listed = [[each.group, each.member, each.share] for each in steps]
            return {"kind": "decision_list", "start": start, "steps": listed, "by_vote": by_vote}
        case Vote(chosen, risks, by_vote):
            return {"kind": "vote", "members": chosen, "risks": risks, "by_vote": by_vote}
        case Mixture(groups, experts, log_masses, by_vote):
            awake = {"groups": groups.tolist(), "members": experts.tolist(), "by_vote": by_vote}
            return {"kind": "mixture", "log_masses": files.put_array(log_masses)} | awake
    raise TypeError(f"{combiner!r} has no form as plain data")


def _read_combiner(stored: Json, files: Store) -> Any:
    def decision_list() -> DecisionList:
        steps = tuple(Step(group, member, share) for group, member, share in stored["steps"])
        return DecisionList(stored["start"], steps, stored["by_vote"])

    def vote() -> Vote:
        return Vote(tuple(stored["members"]), tuple(stored["risks"]), stored["by_vote"])

    def mixture() -> Mixture:
        awake = np.array(stored["groups"]), np.array(stored["members"])
        return Mixture(*awake, files.get_array(stored["log_masses"]), stored["by_vote"])

    return of_kind(stored, decision_list=decision_list, vote=vote, mixture=mixture)


def write_own_parts(own: OwnParts, files: Store) -> Json:
    return {
        "classes": own.link.classes,
        "sources": list(own.sources.names),
        "centre": own.centre.tolist(),
        "scale": own.scale,
        "coefficients": files.put_array(own.coefficients),
        "trees": {
            n: files.put(each.text.encode(), "trees-{}.txt") for n, each in own.trees.items()
        },
    }


def read_own_parts(stored: Json, files: Store) -> OwnParts:
    return OwnParts(
        Link(stored["classes"]),
        SourceNames(tuple(stored["sources"])),
        np.array(stored["centre"]),
        stored["scale"],
        files.get_array(stored["coefficients"]),
        {name: BoostedTrees(files.get(each).decode()) for name, each in stored["trees"].items()},
    )


def _write_guard(guard: Guard, files: Store) -> Json:
    bags = [write_ensemble(each, files) for each in guard.bags]
    return {"kind": "guard", "sources": guard.guarded, "bags": bags}


def write_adjustment(adjustment: Adjustment, files: Store) -> Json:
    match adjustment:
        case Penalised(encoder, coefficients):
            features, saved = write_encoder(encoder, files), files.put_array(coefficients)
            return {"kind": "penalty", "features": features, "coefficients": saved}
        case Offset(encoder, trees, coefficients):
            return {
                "kind": "offset",
                "features": write_encoder(encoder, files),
                "trees": [files.put(each.text.encode(), "trees-{}.txt") for each in trees],
                "coefficients": files.put_array(coefficients),
            }
        case Thresholds(values, cutoffs):
            return {"kind": "shifts", "values": [*map(write_rule, values)], "cutoffs": cutoffs}
    raise TypeError(f"{adjustment!r} has no form as plain data")


def read_adjustment(stored: Json, files: Store) -> Any:
    def penalty() -> Penalised:
        coefficients = files.get_array(stored["coefficients"])
        return Penalised(read_encoder(stored["features"], files), coefficients)

    def offset() -> Offset:
        trees = [BoostedTrees(files.get(each).decode()) for each in stored["trees"]]
        coefficients = files.get_array(stored["coefficients"])
        return Offset(read_encoder(stored["features"], files), trees, coefficients)

    def shifts() -> Thresholds:
        return Thresholds(tuple(map(read_rule, stored["values"])), stored["cutoffs"])

    return of_kind(stored, penalty=penalty, offset=offset, shifts=shifts)


def _write_calibrations(overall: Calibration, patches: tuple[Patch, ...]) -> Json:
    def softmax(each: Calibration) -> Json:
        return {"slope": each.slope, "biases": each.biases}

    if not patches:
        return {"kind": "softmax"} | softmax(overall)
    by_group = [{"group": each.group} | softmax(each.calibration) for each in patches]
    return {"kind": "patched", "patches": by_group} | softmax(overall)


def _read_calibrations(stored: Json) -> Any:
    def softmax(each: Json) -> Calibration:
        return Calibration(each["slope"], tuple(each["biases"]))

    def patched() -> tuple[Calibration, tuple[Patch, ...]]:
        patches = (Patch(each["group"], softmax(each)) for each in stored["patches"])
        return softmax(stored), tuple(patches)

    return of_kind(stored, softmax=lambda: (softmax(stored), ()), patched=patched)


def write_decision(rule: DecisionRule) -> Json:
    return {
        "kind": "cutoffs",
        "threshold": rule.threshold,
        "fitted_for": rule.policy and [rule.policy.kind, rule.policy.value],
        "by_group": [
            {"value": write_rule(each.value), "cutoffs": each.cutoffs, "shares": each.shares}
            for each in rule.by_group
        ],
        "vocabulary": rule.vocabulary and {name: [*own] for name, own in rule.vocabulary.items()},
    }


def read_decision(stored: Json) -> Any:
    def cutoffs() -> DecisionRule:
        by_group = (
            GroupCutoffs(read_rule(each["value"]), tuple(each["cutoffs"]), tuple(each["shares"]))
            for each in stored["by_group"]
        )
        policy = stored["fitted_for"] and Policy(*stored["fitted_for"])
        return DecisionRule(stored["threshold"], policy, tuple(by_group), stored.get("vocabulary"))

    return of_kind(stored, cutoffs=cutoffs)
