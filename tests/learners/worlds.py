"""Pools whose members' predictions are given outright, so that theorems can be checked exactly."""

import numpy as np
import pandas as pd

from fairsieve.groups.rules import EVERYONE, Condition, Rule
from fairsieve.learners.pool import Member, OutOfSample, Pool
from fairsieve.learners.predictors import Predictor
from fairsieve.table.encoding import Encoder
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling

# For each of three points, how many of four rows have class 0 and class 1; the rest have class 2.
THREE_POINTS = {"A": [(1, 0), (3, 1), (0, 4)], "B": [(0, 1), (4, 0), (1, 3)]}


def given_pool(membership, predictions, outcomes, classes=2):
    """`membership` is rows by groups, and `predictions` is members by rows."""
    frame = pd.DataFrame(membership.astype(int)).add_prefix("g")
    groups = (EVERYONE, *(Rule((Condition(name, "=", "1"),)) for name in frame))
    members = tuple(Member(f"h{n}", 0, Predictor(None)) for n in range(len(predictions)))
    pool = Pool(Target(tuple(range(classes))), Encoder(()), groups, members)
    given, known = pool.predict_members(frame), dict(enumerate(np.eye(classes)[predictions]))
    return OutOfSample(pool, given.table, given.cells, known, outcomes, Sampling.of(len(outcomes)))


def random_pool(seed, rows=600, groups=6, members=5):
    """Each member is good in some regions and bad in others. Also gives memberships and errors."""
    random = np.random.default_rng(seed)
    region = random.integers(0, 12, rows)
    membership = (random.random((12, groups)) < 0.4)[region]
    membership[:groups] |= np.eye(groups, dtype=bool)
    outcomes = random.integers(0, 2, rows)
    wrong = random.random((members, rows)) < random.random((members, 12))[:, region]
    held_out = given_pool(membership, outcomes ^ wrong, outcomes)
    return held_out, np.c_[np.ones(rows, bool), membership], wrong


def three_points(world, copies=1):
    """The point of each row, and its class."""
    labels = [[0] * zero + [1] * one + [2] * (4 - zero - one) for zero, one in THREE_POINTS[world]]
    return np.repeat(np.arange(3), 4 * copies), np.repeat(np.ravel(labels), copies)


def three_point_pool(world):
    point, outcomes = three_points(world)
    predictions = np.repeat([[0], [1]], len(point), axis=1)
    return given_pool(np.c_[point != 2, point != 1], predictions, outcomes, classes=3), point
