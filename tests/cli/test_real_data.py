import json

import pytest

from tests.support import fairsieve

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
