import json

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from fairsieve.cli.commands import app
from fairsieve.flows import server
from tests.support import lenders, write


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    tables = {name: table.assign(same="x") for name, table in lenders(rows=100).items()}
    write(tables, tmp_path / "partners")
    (tmp_path / "earlier").mkdir()
    (tmp_path / "earlier" / "result.json").write_text("{}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(server, "prefect_server", lambda: pytest.fail("a server was started"))
    return lambda line: CliRunner().invoke(app, line.split())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run partners/s9.csv --target repaid", "s9.csv: there is no such file"),
        ("run nowhere/*.csv --target repaid", "matches no file"),
        ("run partners partners/s0.csv --target repaid", "would all be the source 's0'"),
        ("run --target repaid", "no sources"),
        ("run partners", "Pass --target"),
        ("run partners --target repayed", "Did you mean 'repaid'"),
        ("run partners --target same", "every row of 'same' is 'x'"),
        ("run partners --target repaid --protected sx", "Did you mean 'sex'"),
        ("run partners --target repaid --groups age,regoin", "Did you mean 'region'"),
        ("run partners --target repaid --drop agee", "Did you mean 'age'"),
        ("run partners --target repaid --groups repaid", "both target and"),
        ("run partners --target repaid --positive sure", "no value 'sure'"),
        ("run partners --target repaid --task regression", "target of numbers"),
        ("run partners --target repaid --filter best", "filter cannot be 'best'"),
        ("run partners --target repaid --learners prepnd", "learners cannot be 'prepnd'"),
        ("run partners --target repaid --max-bad 3", "0 to 2"),
        ("run partners --target repaid --test missing.csv", "no such file"),
        ("run partners --target repaid --out earlier", "holds an earlier run"),
        ("run partners --target repaid --out partners/s0.csv/x", "not a folder"),
        ("screen partners --target repaid --out s3://bucket/x", "not to an address"),
        ("run partners --target repaid --fairness demographic_parity", "with --protected"),
        ("run partners --target repaid --protected sex --tolerance 1.5", "from 0 to 1"),
        (
            "run partners --target region --protected sex --fairness equal-opportunity",
            "two classes",
        ),
        ("run partners --target repaid --filter weights", "Give --reference"),
        ("run partners --target repaid --split time", "--time-column"),
        ("run partners --target repaid --split people", "split cannot be 'people'"),
        ("run partners/s[01].csv --target repaid --split sources", "takes at least 3"),
        ("run partners --target repaid --split sources --test partners/s0.csv", "keep one"),
        ("run partners --target repaid --time-column agee", "Did you mean 'age'"),
        ("run partners --target repaid --time-column age --weight-column age", "both time_column"),
        ("stress partners/s0.csv --target repaid", "at least 3"),
        ("run --config missing.yaml", "cannot read the configuration"),
        ("predict partners partners/s0.csv --out x.csv", "not a fairsieve model"),
    ],
)
def test_bad_input_exits_2_before_any_server_starts(invoke, line, message):
    outcome = invoke(line)
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert "Traceback" not in outcome.output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("protcted: sex", "unknown key 'protcted'. Did you mean 'protected'?"),
        ("read: {decimals: ','}", "Did you mean 'decimal'?"),
        ("protected: sex\nblind: true\nfairness_method: thresholds", "a blind model may not use"),
        ("gates: {loss_margin: 0.2}", "Name the model as `registered_model`"),
        ("registered_model: m\ngates: {loss_margn: 0.1}", "Did you mean 'loss_margin'?"),
        ("registered_model: a/b", "Use letters, digits"),
        ("schedule: {cron: '0 2 * * *', interval: 60}", "either `cron` or `interval`"),
        ("dask_address: tcp://127.0.0.1:1", "without --runner dask"),
        ("target: sex", "'target' is set twice, on lines 2 and 3"),
        ("read: {values: {sex: {yes: F, true: M}}}", "'true' is set twice"),
        ("id-column: age\nid_column: sex", "'id_column' is set twice"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("depth: deep", "depth cannot be 'deep'"),
        ("groups: [a", "not valid YAML"),
        (
            "expectations: [{type: expect_column_to_exists}]",
            "Did you mean 'expect_column_to_exist'",
        ),
        ("expectations: [{type: expect_column_to_exist}]", "check the arguments"),
    ],
)
def test_a_bad_configuration_names_the_key(invoke, tmp_path, text, message):
    (tmp_path / "run.yaml").write_text(f"sources: partners\ntarget: repaid\n{text}\n")
    outcome = invoke("run --config run.yaml")
    assert outcome.exit_code == 2
    assert message in outcome.stderr


def test_flags_override_a_configuration_whose_paths_are_its_own(invoke, tmp_path):
    (tmp_path / "earlier" / "run.yaml").write_text("sources: ../partners\ntarget: same\nout: o\n")
    outcome = invoke("screen --config earlier/run.yaml --target repaid --json")
    assert outcome.exit_code == 0
    assert json.loads(outcome.stdout) == json.loads(
        (tmp_path / "earlier/o/result.json").read_text()
    )


def test_no_majority_exits_3_and_names_the_camps(invoke, tmp_path):
    write(lenders(4, flipped=["s0", "s1"]), tmp_path / "camps")
    outcome = invoke("screen camps --target repaid --json")
    assert outcome.exit_code == 3
    assert json.loads(outcome.stdout)["status"] == "no_majority"
    assert invoke("screen camps --target repaid --trust s2,s3").exit_code == 0


@pytest.mark.parametrize("command", get_command(app).commands.values(), ids=lambda each: each.name)
def test_a_flag_of_one_value_is_refused_if_it_comes_twice(invoke, command):
    options = [each for each in command.params if each.param_type_name == "option"]
    lines = [
        f"{each.opts[0]} 1 {each.opts[0]}=2"
        for each in options
        if not each.is_flag and not each.multiple
    ]
    lines += [f"{each.opts[0]} {each.secondary_opts[0]}" for each in options if each.secondary_opts]
    assert lines
    for line in lines:
        outcome = invoke(f"{command.name} {line}")
        assert (outcome.exit_code, "is given 2 times" in outcome.stderr) == (2, True), line


def test_a_flag_of_several_values_adds_up(invoke):
    outcome = invoke("screen partners --target repaid --drop age,same --drop income --json --json")
    assert json.loads(outcome.stdout)["settings"]["drop"] == ["age", "same", "income"]
