"""Over seeded results, each headline agrees with the table that it sums up."""

import re

import numpy as np
import pandas as pd
import pytest

from fairsieve.report import columns, grids
from fairsieve.report.answers import answers
from fairsieve.report.curves import net_benefits
from fairsieve.report.fairness import HEADINGS, treatment_gaps
from fairsieve.report.wording import cutoff, cutoffs_in_words
from fairsieve.runtime.audit import audit
from tests.support import configured, write


def scored(seed):
    """Towns of any size, whose scores are off by chance amounts, and at times reversed."""
    random = np.random.default_rng(seed)
    rows = int(random.choice([300, 2500]))
    town = random.choice(4, rows, p=random.dirichlet([1, 1, 1, 0.2]))
    odds = random.normal(random.uniform(-2, 0), 1.5, rows)
    guess = odds + random.normal(0, random.choice([0, 0.7]), 4)[town]
    return pd.DataFrame(
        {
            "town": np.array(["Avon", "Brent", "Colne", "Dart"])[town],
            "sex": random.choice(["female", "male"], rows),
            "ill": random.random(rows) < 1 / (1 + np.exp(-odds)),
            "score": 1 / (1 + np.exp(guess if seed % 5 == 4 else -guess)),
        }
    )


def audited(table, folder, **settings):
    roles = {"target": "ill", "protected": "town", "groups": "sex", "prediction": "score"}
    return audit(configured(write({"scored": table}, folder), **roles, max_strata=0, **settings))


@pytest.mark.parametrize("seed", range(15))
def test_each_headline_agrees_with_its_table(seed, tmp_path):
    result = audited(scored(seed), tmp_path, threshold=[0.2, 0.35, 0.5][seed % 3])
    told = {each.question: " ".join(each.sentences) for each in answers(result)}
    groups = grids.declared_groups(result)
    rows = grids.of_figures("group", groups, columns.of_decisions(result))
    table = {row["group"].text: row for row in rows}
    everyone = rows[0]

    quality = told["How good is the model?"]
    assert f"AUC is {grids.learners(result)[0]['AUC'].text}" in quality
    assert f"selects {everyone['share selected'].text}" in quality
    assert f"finds {everyone['recall'].text}" in quality
    assert ("Worse than guessing" in quality) == (seed % 5 == 4)

    cases = {each.group: round(each.rows * each.figure("positive_rate")) for each in groups}
    judged = [
        name for name in list(table)[1:] if cases[name] >= 10 and table[name]["rows"].value >= 30
    ]
    recalls = [table[name]["recall"].value for name in judged]
    assert (judged, recalls) == (list(table)[1 : 1 + len(judged)], sorted(recalls))
    named = re.findall(r"For (.+?)(?:, it finds| it is) ([\d.]+%)", told["Who is served worst?"])
    assert all(table[name]["recall"].text == recall for name, recall in named)
    assert named[-1][1] == table[judged[0]]["recall"].text

    by_value = {row["value"].text: row for row in grids.by_protected_value(result, "town")}
    if gaps := treatment_gaps(result):
        heading = HEADINGS[gaps[0].figure]
        more, less, gap = re.search(
            r"of (town = \S+) than of (town = \S+), by ([\d.]+ points)",
            told["Whom does it favour?"],
        ).groups()
        assert by_value[more][heading].value > by_value[less][heading].value
        largest = by_value.pop("the largest gap")
        assert largest[heading].text == gap
        is_real = any(each.low > 0 for each in gaps)
        assert told["Could that be noise?"].startswith("No" if is_real else "Yes")
    for name, row in by_value.items():
        for heading in ("share selected", "recall", "false positive rate"):
            assert row[heading].text in ("", table[name][heading].text)
            assert row[heading].text or table[name][heading].text == "undefined"
    assert not any(row["ratio"].value > 1 for row in rows if row["ratio"].text)


def test_the_net_benefit_is_that_of_its_definition(tmp_path):
    table = scored(1)
    cutoffs, model, everyone = net_benefits(audited(table, tmp_path).curves[0])
    selected, ill = table["score"].to_numpy() >= cutoffs[:, None], table["ill"].to_numpy()
    worth = np.where(ill, 1, -(cutoffs / (1 - cutoffs))[:, None])
    assert model == pytest.approx((selected * worth).mean(axis=1), abs=1e-5)
    assert everyone == pytest.approx(worth.mean(axis=1), abs=1e-5)


def test_cut_offs_are_plain_numbers_on_any_scale(tmp_path):
    table = scored(1).eval("score = 1000 + 500 * score")
    result = audited(table, tmp_path, threshold=1255)
    assert cutoffs_in_words(result)[0].endswith("from a score of 1255.")
    assert {1100, 1250, 1255} <= set(result.curves[0].cutoffs)
    assert list(map(cutoff, [0.1255, 0.12549321123, 1255.123456])) == [
        "0.1255",
        "0.125",
        "1255.123",
    ]
