"""The two published filters that compare every source with every other."""

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.checks.findings import Finding, note
from fairsieve.errors import InputError
from fairsieve.screening.discrepancy import discrepancies
from fairsieve.screening.disparity import disbalances, disparities
from fairsieve.screening.encoded import EncodedSources
from fairsieve.screening.verdicts import TOO_SMALL, Filter, FilterResult, Verdict
from fairsieve.table.hashing import reshuffled

_DELTA = 0.05
_CALIBRATION_PAIRS = 200


def distance_tables(sources: EncodedSources, method: str) -> dict[str, pd.DataFrame]:
    tables = {"discrepancy": discrepancies(sources.samples)}
    if method == "flea" and sources.protected_values:
        tables |= {"disparity": disparities(sources), "disbalance": disbalances(sources)}
    names = sources.names
    return {kind: pd.DataFrame(table, names, names) for kind, table in tables.items()}


def _among_voters(table: pd.DataFrame | Floats, sources: EncodedSources) -> Floats:
    return np.asarray(table)[sources.voters][:, sources.voters]


def flea(sources: EncodedSources, options: Filter) -> FilterResult:
    """Keep the sources that lie closest to a majority, and drop `max_bad` of them, bad or not."""
    distances = distance_tables(sources, "flea")
    tables = {kind: _among_voters(table, sources) for kind, table in distances.items()}
    total = np.sum(list(tables.values()), axis=0)
    voters = len(total)
    dropped = min((voters - 1) // 2, voters if options.max_bad is None else options.max_bad)
    kept = voters - dropped
    neighbour = np.argsort(total, axis=1, kind="stable")[:, kept - 1]
    scores = total[np.arange(voters), neighbour]
    ranking = np.argsort(scores, kind="stable")

    verdicts = dict.fromkeys(sources.names, TOO_SMALL)
    for rank, voter in enumerate(ranking.tolist()):
        reason = note(
            "flea kept" if rank < kept else "flea dropped",
            distance=scores[voter],
            parts={kind: table[voter, neighbour[voter]] for kind, table in tables.items()},
            kept=kept,
            limit=scores[ranking[kept - 1]],
        )
        source = sources.voters[voter]
        reasons = [reason, *_absent_values(sources, source)]
        verdicts[sources.names[source]] = Verdict(rank < kept, reasons)
    notes = [] if options.max_bad == dropped else [note("flea", dropped=dropped, voters=voters)]
    return FilterResult(verdicts, distances, notes)


def _absent_values(sources: EncodedSources, source: int) -> list[Finding]:
    if not sources.protected_values:
        return []
    present = sources.protected_shares > 0
    absent = np.flatnonzero(~present[source] & (present.mean(axis=0) > 0.5))
    return [note("no such rows", where=sources.protected_values[value]) for value in absent]


def discrepancy_filter(sources: EncodedSources, options: Filter) -> FilterResult:
    """Trust a source that is within the threshold of at least half of the others."""
    distances = distance_tables(sources, "discrepancy")
    table = _among_voters(distances["discrepancy"], sources)
    thresholds = _among_voters(_thresholds(sources, options), sources)
    voters, verdicts = len(table), dict.fromkeys(sources.names, TOO_SMALL)
    for voter, source in enumerate(sources.voters):
        gaps, limits = np.delete(table[voter], voter), np.delete(thresholds[voter], voter)
        close = int(np.sum(gaps < limits))
        counts = {"close": close, "others": voters - 1, "needed": voters // 2}
        reason = note("discrepancy", median=np.median(gaps), limit=np.median(limits), **counts)
        verdicts[sources.names[source]] = Verdict(close >= voters // 2, [reason])
    agreed = any(verdicts[sources.names[source]].trusted for source in sources.voters)
    return FilterResult(verdicts, distances, has_majority=agreed)


def _thresholds(sources: EncodedSources, options: Filter) -> Floats:
    """For each pair of the N sources: (N, N). With m rows in the smaller and d columns, the
    theory's is √(8 (d (1 + ln(2m / d)) + ln(8N / δ)) / m)."""
    rows = np.array([sample.rows for sample in sources.samples], dtype=float)
    if options.max_discrepancy == "theory":
        smaller, width = np.minimum.outer(rows, rows), sources.design.shape[1]
        capacity = width * (1 + np.log(np.maximum(2 * smaller / width, 1)))
        return np.asarray(np.sqrt(8 * (capacity + np.log(8 * len(rows) / _DELTA)) / smaller))
    if options.max_discrepancy == "calibrated":
        # The largest gap seen when the same people are dealt out at random, scaled for size.
        noise = np.sqrt(np.add.outer(1 / rows, 1 / rows))
        deals = -(-_CALIBRATION_PAIRS // (len(rows) * (len(rows) - 1) // 2))
        shuffles = (
            np.argsort(reshuffled(sources.person_of_row, n), stable=True) for n in range(deals)
        )
        largest = max((discrepancies(sources.cut(each)) / noise).max() for each in shuffles)
        return np.asarray(largest * noise + 1e-6)
    if isinstance(options.max_discrepancy, str) or not 0 < options.max_discrepancy <= 1:
        raise InputError(
            "max_discrepancy must be 'calibrated', 'theory' or a number above 0 and at most 1, "
            f"not {options.max_discrepancy!r}."
        )
    return np.full((len(rows), len(rows)), options.max_discrepancy)
