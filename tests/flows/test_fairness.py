import mlflow
import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_difference

from fairsieve.flows.stress import stress_flow
from fairsieve.report.summary import markdown
from fairsieve.report.tables import stress_tables
from fairsieve.report.wording import cutoffs_in_force
from fairsieve.stress.harm import TARGETED
from fairsieve.tracking.store import connect
from tests.flows.support import children, run, selected
from tests.support import lenders, write

pytestmark = pytest.mark.slow

QUICK = {"learners": "global,prepend", "base": "linear"}


def unequal(count, rows, seed):
    """Men carry less debt here, so an accurate model selects more of them."""
    tables = lenders(count, rows, seed)
    return {n: t[(t["sex"] == "Female") | (t["debt_ratio"] < 0.4)] for n, t in tables.items()}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fair")
    test = unequal(1, 12_000, seed=1)["s0"].reset_index(drop=True)
    write({"test": test}, folder)
    return write(unequal(3, 4000, seed=0), folder / "partners"), str(folder / "test.csv"), test


@pytest.mark.parametrize("blind", [False, True])
def test_the_reported_gap_is_that_of_the_tested_fit_and_the_refit_keeps_to_it(files, blind):
    partners, test_file, test = files
    settings = {"fairness": "demographic_parity", "tolerance": 0.08, "blind": blind}
    result = run(partners, test=test_file, filter="none", **settings, **QUICK)

    def decided(fit):
        model = mlflow.pyfunc.load_model(f"{result.out}/{fit}")
        predicted = model.predict(test.drop(columns="sex") if blind else test)
        outcomes = test["repaid"] == "yes", predicted == "yes"
        return predicted, demographic_parity_difference(*outcomes, sensitive_features=test["sex"])

    predicted, gap = decided("tested_model")
    assert selected(result).fairness["demographic_parity"].gap == pytest.approx(gap)
    assert selected(result).risk == pytest.approx(np.mean(predicted != test["repaid"]))
    assert max(gap, decided("model")[1]) <= 0.08
    own = {"sex = Female", "sex = Male"}
    assert set(cutoffs_in_force(result)) == ({"all"} if blind else own)
    assert selected(result).tolerance_met
    assert result.groups_of(result.selected)[0].fairness_price > 0
    assert "The price of fairness" in markdown(result)
    assert "sex = Male" in {group.group for group in result.groups}
    assert blind != any("sex" in rule for learner in result.learners for rule in learner.rules)


def test_voting_learners_stay_useful_when_adjusted(files):
    settings = {"learners": "global,group_vote,sleeping_experts", "base": "linear"}
    result = run(files[0], filter="none", fairness="demographic_parity", **settings)
    plain, *voting = (learner.risk for learner in result.learners)
    assert max(voting) < plain + 0.02


def test_both_gaps_are_logged_unasked(files):
    result = run(files[0], filter="none", **QUICK)
    metrics = children(result)["global"].data.metrics
    for gap in ("demographic_parity_gap", "equal_opportunity_gap"):
        assert metrics[f"{gap}_low"] < metrics[gap] < metrics[f"{gap}_high"]
    assert metrics["demographic_parity_gap"] > 0.15


def test_a_tolerance_that_cannot_be_met_is_reported(files):
    result = run(files[0], filter="none", fairness="equal_opportunity", tolerance=0, **QUICK)
    assert selected(result).tolerance_met is False
    assert "NOT MET" in markdown(result)


def test_weights_withstand_a_bad_majority_and_the_reference_evaluates(tmp_path):
    write({"reference": lenders(1, 300, seed=1)["s0"]}, tmp_path)
    partners = write(lenders(flipped=["s0", "s1", "s2", "s3"]), tmp_path / "partners")
    result = run(
        partners, filter="weights", reference=str(tmp_path / "reference.csv"), groups="region"
    )
    assert [source.name for source in result.sources if source.verdict == "trusted"] == ["s4"]
    assert result.groups[0].rows == 300
    # No model can beat the scenario's noise of about 21% on rows that it has not seen.
    assert all(0.17 < learner.risk < 0.35 for learner in result.learners)


def test_stress_shows_what_filters_save(tmp_path):
    result = run(write(lenders(3, 600), tmp_path), stress_flow, repeats=1, guard=1)
    accuracy = stress_tables(result)["accuracy"]
    assert len(accuracy) == 12
    biased = stress_tables(result)["fairness"].loc["OL: copy the protected value to the label"]
    assert biased["flea"] == biased["oracle"] > biased["none"]
    client = connect()
    assert {"stress.csv", "stress.png"} <= {
        a.path for a in client.list_artifacts(result.mlflow_run_id)
    }
    assert "worst_fairness/flea" in client.get_run(result.mlflow_run_id).data.metrics
    success = stress_tables(result)["success"]
    assert list(success.index) == [*TARGETED, "worst"]
    assert list(success.columns[-3:]) == ["guard", "auto and guard", "oracle"]
    assert success.loc["forced slice", "none"] >= success.loc["forced slice", "oracle"]
    adapted = [each for each in result.stress if (each.attack, each.filter) == ("adaptive", "auto")]
    assert [each.bad_admitted for each in adapted] == [1]
    assert any(adapted[0].plan in note for note in result.notes)
