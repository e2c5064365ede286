import json

import pytest

from tests.support import ROOT, fairsieve

pytestmark = pytest.mark.slow


def run(*arguments):
    done = fairsieve("run", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    return result, [source for source in result["sources"] if source["verdict"] == "trusted"]


def test_three_classes_by_course(real_data):
    file = real_data / "real" / "student_dropout.csv"
    result, trusted = run(file, "--target=Target", "--source-column=Course", "--protected=Gender")
    assert (result["task"], len(result["sources"])) == ("classification", 17)
    assert len(trusted) >= 15


def test_earnings_by_region(real_data):
    file = real_data / "real" / "cps_earnings.csv.gz"
    flags = "--target earnings --source-column region --protected gender --groups age"
    result, trusted = run(file, *flags.split())
    assert (result["task"], len(trusted)) == ("regression", 4)


def test_adult_as_published_with_its_test_file(real_data, tmp_path):
    columns = [*(f"c{n}" for n in range(14)), "income"]
    files = {"sources": "adult.data.gz", "test": "adult.test.gz"}
    settings = {key: str(real_data / "awkward" / name) for key, name in files.items()}
    (tmp_path / "run.yaml").write_text(json.dumps(settings | {"read": {"columns": columns}}))
    result, _ = run("--config", tmp_path / "run.yaml", "--target=income", "--protected=c9")
    assert result["groups"][0]["rows"] == 16_281
    assert result["groups"][0]["risk"] < 0.14


def test_the_four_hospitals(real_data):
    _, trusted = run(real_data / "real" / "heart", "--config", ROOT / "conf" / "hospitals.yaml")
    assert len(trusted) == 4
