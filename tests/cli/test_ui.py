from fairsieve.tracking.store import connect, ui_command


def test_the_page_is_that_of_the_experiment_with_the_latest_run(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")
    assert ui_command(5000)[1].endswith("/experiments/0/runs?workflowType=machine_learning")
    client = connect()
    older, newer = map(client.create_experiment, ("older", "newer"))
    for start, experiment in enumerate((older, newer, older), start=1):
        client.create_run(experiment, start_time=start)
        assert ui_command(5000)[1].endswith(
            f"/experiments/{experiment}/runs?workflowType=machine_learning"
        )
