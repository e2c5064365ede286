"""What the model card says, and the short form of it that describes a registered version."""

from fairsieve.errors import counted, named
from fairsieve.report import columns, grids, wording
from fairsieve.report.answers import Answer, answers
from fairsieve.report.sections import Section, of_grid
from fairsieve.report.wording import cutoffs_in_words, outcome_name
from fairsieve.results import Result

PLACES = {"sources", "test", "reference", "out", "storage", "dask_address", "schedule", "card"}
"""The settings that the card leaves out. It travels with the model, and they name local places."""
_RULES = {
    "recall": "The cut-off is set to find {:.4g}% of the true cases.",
    "capacity": "The cut-off is set to select {:.4g}% of the rows.",
}


def in_the_users_words(result: Result, key: str) -> str:
    given = result.settings.get("card")
    text = given.get(key) if isinstance(given, dict) else None
    return str(text or f"Not given. The configuration takes it as {key}, under card.")


def prediction(result: Result) -> str:
    target = result.settings.get("target")
    if result.positive:
        return f"It gives the probability of {outcome_name(result)}."
    if result.task == "classification":
        return f"It gives the probability of each class of {target}."
    return f"It predicts {target}."


def rule(result: Result) -> list[str]:
    """What the cut-off is for, and its value in the tested fit."""
    settings = {
        key: value for key, value in result.settings.items() if isinstance(value, int | float)
    }
    told = [aim.format(100 * settings[key]) for key, aim in _RULES.items() if key in settings]
    if "miss_cost" in settings:
        told.append(f"A miss is taken to cost {settings['miss_cost']:g} times a false alarm.")
    if criterion := result.settings.get("fairness"):
        told.append(f"It is held to an equal {wording.CRITERIA[str(criterion)]}.")
    told += cutoffs_in_words(result)
    if result.refit and result.threshold != result.chosen.threshold:
        told.append("That is the tested fit's. The model that ships has its own, among its rules.")
    return told


def summary(result: Result) -> list[Answer]:
    return [
        Answer("What is it for?", [in_the_users_words(result, "intended_use")]),
        Answer("What does it predict?", [prediction(result), *rule(result)]),
        *answers(result),
    ]


def how_tested(result: Result) -> list[str]:
    assert result.split
    settings, kind = result.settings, result.split.kind
    ways = {
        "rows": "People were assigned to the parts at random, by the seed.",
        "time": f"The latest rows by {settings.get('time_column')} test a fit on the earlier ones.",
        "sources": "Whole sources were held out to test.",
    }
    people = f"The rows with the same {settings.get('id_column')} count as one person."
    return [
        f"{wording.split_in_words(result.split)}.",
        "The test rows are those of a separate file." if settings.get("test") else ways[kind],
        people if settings.get("id_column") else "No ID was named, so each row counts as a person.",
        *(
            f"A sample of {e.rows:,} of {e.total:,} rows stood in for {e.of}."
            for e in result.samples
        ),
        *wording.fits_in_words(result),
    ]


def left_out(result: Result) -> str:
    received, used = (
        sum(getattr(s, key) or 0 for s in result.sources) for key in ("rows", "rows_used")
    )
    sources = counted(len(result.sources), "source")
    told = f"{sources} gave {counted(received, 'row')}, of which {used:,} were used."
    dropped = result.settings.get("drop")
    if isinstance(dropped, list) and dropped:
        told += f" The columns {named(list(map(str, dropped)))} were dropped."
    return told


def key_figures(result: Result) -> dict[str, str]:
    """The few figures that tell versions apart in a list."""
    everyone = result.everyone
    figures = [columns.AUC, columns.RECALL, columns.SELECTED, columns.LOG_LOSS, columns.IN_UNITS[0]]
    return {each.heading: each.text(everyone) for each in columns.measured(figures, [everyone])}


def version_description(result: Result) -> list[Section]:
    """What the registry says of a version. Its first words are what the list of versions shows."""
    assert result.promotion
    about = {each.question: each.sentences for each in answers(result)}
    lead = [prediction(result), *rule(result), *about["How good is the model?"]]
    return [
        Section("", [[" ".join(lead)]]),
        *of_grid(wording.promotion_outcome(result.promotion), grids.gates(result)),
    ]
