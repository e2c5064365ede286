"""The two published filters that compare every source with every other."""

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.errors import InputError
from fairsieve.sources.discrepancy import discrepancies
from fairsieve.sources.disparity import disbalances, disparities
from fairsieve.sources.evidence import Evidence
from fairsieve.sources.verdicts import TOO_SMALL, Filter, Ruling, Verdict

_DELTA = 0.05
_CALIBRATION_PAIRS = 200


def distance_tables(evidence: Evidence, method: str) -> dict[str, pd.DataFrame]:
    tables = {"discrepancy": discrepancies(evidence.samples)}
    if method == "flea" and evidence.protected_values:
        tables |= {"disparity": disparities(evidence), "disbalance": disbalances(evidence)}
    names = evidence.names
    return {kind: pd.DataFrame(table, names, names) for kind, table in tables.items()}


def _among_voters(table: pd.DataFrame | Floats, evidence: Evidence) -> Floats:
    return np.asarray(table)[evidence.voters][:, evidence.voters]


def flea(evidence: Evidence, options: Filter) -> Ruling:
    """Keep the sources that lie closest to a majority, and drop `max_bad` of them, bad or not."""
    distances = distance_tables(evidence, "flea")
    tables = {kind: _among_voters(table, evidence) for kind, table in distances.items()}
    total = np.sum(list(tables.values()), axis=0)
    voters = len(total)
    dropped = min((voters - 1) // 2, voters if options.max_bad is None else options.max_bad)
    kept = voters - dropped
    neighbour = np.argsort(total, axis=1, kind="stable")[:, kept - 1]
    scores = total[np.arange(voters), neighbour]
    ranking = np.argsort(scores, kind="stable")

    verdicts = dict.fromkeys(evidence.names, TOO_SMALL)
    for rank, voter in enumerate(ranking.tolist()):
        parts = (f"{kind} {table[voter, neighbour[voter]]:.2f}" for kind, table in tables.items())
        distance = f"{scores[voter]:.2f} from the majority ({', '.join(parts)})"
        reason = (
            f"among the {kept} closest sources: {distance}"
            if rank < kept
            else f"{distance}, where the {kept} sources kept are within "
            f"{scores[ranking[kept - 1]]:.2f}"
        )
        source = evidence.voters[voter]
        reason = "; ".join([reason, *_absent_values(evidence, source)])
        verdicts[evidence.names[source]] = Verdict(rank < kept, reason)
    note = (
        f"flea drops {dropped} of {voters} voting sources even if they are clean. "
        "Set max_bad to the most that can be bad."
    )
    return Ruling(verdicts, distances, (note,) * (options.max_bad != dropped))


def _absent_values(evidence: Evidence, source: int) -> list[str]:
    if not evidence.protected_values:
        return []
    present = evidence.protected_shares > 0
    absent = np.flatnonzero(~present[source] & (present.mean(axis=0) > 0.5))
    return [f"it has no rows where {evidence.protected_values[value]}" for value in absent]


def discrepancy_filter(evidence: Evidence, options: Filter) -> Ruling:
    """Trust a source that is within the threshold of at least half of the others."""
    distances = distance_tables(evidence, "discrepancy")
    table = _among_voters(distances["discrepancy"], evidence)
    thresholds = _among_voters(_thresholds(evidence, options), evidence)
    voters, verdicts = len(table), dict.fromkeys(evidence.names, TOO_SMALL)
    for voter, source in enumerate(evidence.voters):
        gaps, limits = np.delete(table[voter], voter), np.delete(thresholds[voter], voter)
        close = int(np.sum(gaps < limits))
        verdicts[evidence.names[source]] = Verdict(
            close >= voters // 2,
            f"agrees with {close} of {voters - 1} other sources, and {voters // 2} are needed "
            f"(median discrepancy {np.median(gaps):.2f}, threshold {np.median(limits):.2f})",
        )
    agreed = any(verdicts[evidence.names[source]].trusted for source in evidence.voters)
    return Ruling(verdicts, distances, has_majority=agreed)


def _thresholds(evidence: Evidence, options: Filter) -> Floats:
    rows = np.array([sample.rows for sample in evidence.samples], dtype=float)
    if options.max_discrepancy == "theory":
        smaller, width = np.minimum.outer(rows, rows), evidence.design.shape[1]
        capacity = width * (1 + np.log(np.maximum(2 * smaller / width, 1)))
        return np.asarray(np.sqrt(8 * (capacity + np.log(8 * len(rows) / _DELTA)) / smaller))
    if options.max_discrepancy == "calibrated":
        # The largest gap seen when the same rows are dealt out at random, scaled for size.
        noise = np.sqrt(np.add.outer(1 / rows, 1 / rows))
        random = np.random.default_rng(options.seed)
        deals = -(-_CALIBRATION_PAIRS // (len(rows) * (len(rows) - 1) // 2))
        shuffles = (random.permutation(int(rows.sum())) for _ in range(deals))
        largest = max((discrepancies(evidence.deal(each)) / noise).max() for each in shuffles)
        return np.asarray(largest * noise + 1e-6)
    if isinstance(options.max_discrepancy, str) or not 0 < options.max_discrepancy <= 1:
        raise InputError(
            "max_discrepancy must be 'calibrated', 'theory' or a number above 0 and at most 1, "
            f"not {options.max_discrepancy!r}."
        )
    return np.full((len(rows), len(rows)), options.max_discrepancy)
