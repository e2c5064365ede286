"""Format 2: JSON, NumPy arrays and LightGBM's text. docs/model-format.md describes it.

Every key is spelled out here, so that no class or field of the code is part of the format. Keys
and kinds may be added. None that exists may change its meaning.
"""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fairsieve.arrays import Array
from fairsieve.errors import InputError
from fairsieve.groups.rules import Condition, Rule
from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.calibration import Calibration
from fairsieve.learners.decision.policy import Policy
from fairsieve.learners.decision.rule import DecisionRule, GroupCutoffs
from fairsieve.learners.decision_list import DecisionList, Step
from fairsieve.learners.ensemble import Combiner, Ensemble
from fairsieve.learners.fair.penalty import Adjustment, Penalised
from fairsieve.learners.group_vote import Vote
from fairsieve.learners.guard import Guard
from fairsieve.learners.linear import LinearModel
from fairsieve.learners.pool import Member, Pool
from fairsieve.learners.predictors import Predictor
from fairsieve.learners.sleeping_experts import Mixture
from fairsieve.model.model import Model
from fairsieve.table.encoding import Encoder, NumberFeature, TextFeature
from fairsieve.table.schema import Column, Schema
from fairsieve.table.target import Target

Json = dict[str, Any]


@dataclass(frozen=True)
class _Files:
    """The files beside the JSON, which refers to each by its name and holds its SHA-256."""

    folder: Path
    hashes: dict[str, str] = field(default_factory=dict)

    def put(self, content: bytes, name: str) -> str:
        name = name.format(len(self.hashes))
        (self.folder / name).write_bytes(content)
        self.hashes[name] = hashlib.sha256(content).hexdigest()
        return name

    def get(self, name: str) -> bytes:
        content = (self.folder / Path(name).name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.hashes[name]:
            raise ValueError(f"{name} is not the file that was saved")
        return content

    def put_array(self, array: Array) -> str:
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        return self.put(buffer.getvalue(), "array-{}.npy")

    def get_array(self, name: str) -> Array:
        return np.asarray(np.load(io.BytesIO(self.get(name)), allow_pickle=False))


def write(model: Model, folder: Path) -> Json:
    files, target = _Files(folder), model.target
    return {
        "formats": dict(model.formats),
        "bands": {name: list(cuts) for name, cuts in model.bands.items()},
        "columns": [
            {"name": each.name, "kind": each.kind, "spellings": each.spellings}
            for each in model.schema.columns
        ],
        "target": {"classes": target.classes, "positive": target.positive, "span": target.span},
        **_write_ensemble(model.ensemble, files),
        "decision": model.decision and _write_decision(model.decision),
        # A guard is a kind of adjustment, so that a reader which lacks it refuses the model.
        "adjustment": _write_adjustment(model.guard or model.adjustment, files),
        "files": files.hashes,
    }


def read(stored: Json, folder: Path) -> Json:
    """The arguments of `Model`."""
    files, facts = _Files(folder, stored["files"]), stored["target"]
    target = Target(tuple(facts["classes"]), facts["positive"], facts["span"])
    columns = (Column(each["name"], each["kind"], each["spellings"]) for each in stored["columns"])
    return {
        "schema": Schema(tuple(columns)),
        "ensemble": _read_ensemble(stored, target, files),
        "decision": stored["decision"] and _read_decision(stored["decision"]),
        "formats": stored["formats"],
        "bands": stored["bands"],
        **(_read_adjustment(stored["adjustment"], target, files) if stored["adjustment"] else {}),
    }


def _write_ensemble(ensemble: Ensemble, files: _Files) -> Json:
    pool, calibration = ensemble.pool, ensemble.calibration
    return {
        "features": _write_encoder(pool.encoder),
        "groups": list(map(_write_rule, pool.groups)),
        "members": [
            {"name": each.name, "group": each.group} | _write_predictor(each.predictor, files)
            for each in pool.members
        ],
        "combiner": _write_combiner(ensemble.combiner, files),
        "calibration": calibration and _write_calibration(calibration),
    }


def _read_ensemble(stored: Json, target: Target, files: _Files) -> Ensemble:
    pool = Pool(
        target,
        _read_encoder(stored["features"]),
        tuple(map(_read_rule, stored["groups"])),
        tuple(Member(m["name"], m["group"], _read_predictor(m, files)) for m in stored["members"]),
    )
    calibration = stored["calibration"] and _read_calibration(stored["calibration"])
    return Ensemble(pool, _read_combiner(stored["combiner"], files), calibration)


def _of_kind(stored: Json, **readers: Callable[[], Any]) -> Any:
    if stored["kind"] not in readers:
        raise InputError(
            f"the model holds a {stored['kind']!r}, which is newer. Upgrade fairsieve."
        )
    return readers[stored["kind"]]()


def _write_rule(rule: Rule) -> list[list[Any]]:
    return [[each.column, each.operator, each.value] for each in rule.conditions]


def _read_rule(stored: list[list[Any]]) -> Rule:
    return Rule(tuple(Condition(column, operator, value) for column, operator, value in stored))


def _write_encoder(encoder: Encoder) -> list[Json]:
    def feature(each: NumberFeature | TextFeature) -> Json:
        if isinstance(each, TextFeature):
            return {"kind": "category", "levels": each.levels}
        return {
            "kind": "number",
            "centre": each.centre,
            "scale": each.scale,
            "has_missing": each.has_missing,
        }

    return [{"name": each.name} | feature(each) for each in encoder.features]


def _read_encoder(stored: list[Json]) -> Encoder:
    def feature(each: Json) -> Any:
        return _of_kind(
            each,
            category=lambda: TextFeature(each["name"], tuple(each["levels"])),
            number=lambda: NumberFeature(
                each["name"], each["centre"], each["scale"], each["has_missing"]
            ),
        )

    return Encoder(tuple(map(feature, stored)))


def _write_predictor(predictor: Predictor, files: _Files) -> Json:
    match predictor.model:
        case None:
            return {"kind": "constant", "scores": predictor.constant}
        case LinearModel(coefficients, intercepts):
            own = {"kind": "linear", "coefficients": files.put_array(coefficients)}
            return own | {"intercepts": intercepts.tolist(), "classes": predictor.columns}
        case BoostedTrees(text):
            trees = files.put(text.encode(), "trees-{}.txt")
            return {"kind": "lightgbm", "trees": trees, "classes": predictor.columns}
    raise TypeError(f"{predictor.model!r} has no form as plain data")


def _read_predictor(stored: Json, files: _Files) -> Any:
    def linear() -> Predictor:
        model = LinearModel(files.get_array(stored["coefficients"]), np.array(stored["intercepts"]))
        return Predictor(model, "sparse", tuple(stored["classes"]))

    def lightgbm() -> Predictor:
        model = BoostedTrees(files.get(stored["trees"]).decode())
        return Predictor(model, "codes", tuple(stored["classes"]))

    def constant() -> Predictor:
        return Predictor(None, constant=tuple(stored["scores"]))

    return _of_kind(stored, linear=linear, lightgbm=lightgbm, constant=constant)


def _write_combiner(combiner: Combiner, files: _Files) -> Json:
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


def _read_combiner(stored: Json, files: _Files) -> Any:
    def decision_list() -> DecisionList:
        steps = tuple(Step(group, member, share) for group, member, share in stored["steps"])
        return DecisionList(stored["start"], steps, stored["by_vote"])

    def vote() -> Vote:
        return Vote(tuple(stored["members"]), tuple(stored["risks"]), stored["by_vote"])

    def mixture() -> Mixture:
        awake = np.array(stored["groups"]), np.array(stored["members"])
        return Mixture(*awake, files.get_array(stored["log_masses"]), stored["by_vote"])

    return _of_kind(stored, decision_list=decision_list, vote=vote, mixture=mixture)


def _write_adjustment(adjustment: Adjustment | Guard | None, files: _Files) -> Json | None:
    match adjustment:
        case None:
            return None
        case Penalised(encoder=features, coefficients=coefficients):
            own = {
                "features": _write_encoder(features),
                "coefficients": files.put_array(coefficients),
            }
            return {"kind": "penalty"} | own
        case Guard(guarded, bags):
            return {
                "kind": "guard",
                "sources": guarded,
                "bags": [_write_ensemble(b, files) for b in bags],
            }
    raise TypeError(f"{adjustment!r} has no form as plain data")


def _read_adjustment(stored: Json, target: Target, files: _Files) -> Any:
    def penalty() -> Json:
        coefficients = files.get_array(stored["coefficients"])
        return {"adjustment": Penalised(_read_encoder(stored["features"]), coefficients)}

    def guard() -> Json:
        bags = [_read_ensemble(each, target, files) for each in stored["bags"]]
        return {"guard": Guard(stored["sources"], bags)}

    return _of_kind(stored, penalty=penalty, guard=guard)


def _write_calibration(calibration: Calibration) -> Json:
    return {"kind": "softmax", "slope": calibration.slope, "biases": calibration.biases}


def _read_calibration(stored: Json) -> Any:
    return _of_kind(stored, softmax=lambda: Calibration(stored["slope"], tuple(stored["biases"])))


def _write_decision(rule: DecisionRule) -> Json:
    return {
        "kind": "cutoffs",
        "threshold": rule.threshold,
        "fitted_for": rule.policy and [rule.policy.kind, rule.policy.value],
        "by_group": [
            {"value": _write_rule(each.value), "cutoffs": each.cutoffs, "shares": each.shares}
            for each in rule.by_group
        ],
    }


def _read_decision(stored: Json) -> Any:
    def cutoffs() -> DecisionRule:
        by_group = (
            GroupCutoffs(_read_rule(each["value"]), tuple(each["cutoffs"]), tuple(each["shares"]))
            for each in stored["by_group"]
        )
        policy = stored["fitted_for"] and Policy(*stored["fitted_for"])
        return DecisionRule(stored["threshold"], policy, tuple(by_group))

    return _of_kind(stored, cutoffs=cutoffs)
