"""The commands."""

import os
import pkgutil
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from filelock import FileLock

from fairsieve import __version__
from fairsieve.cli import flags
from fairsieve.cli.console import finish, stdout, working
from fairsieve.environment import home, paused_collection
from fairsieve.errors import counted, without_credentials
from fairsieve.progress import report_progress

if TYPE_CHECKING:
    from fairsieve.config import Config
    from fairsieve.results import Result
    from fairsieve.screening.admission.agree import Agreed

_SOURCES_SHOWN = 100

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        stdout.print(f"fairsieve {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Screen untrusted data sources, and train a model that works for every subgroup."""


@app.command(cls=flags.Command)
@flags.with_settings("seed", "out")
def demo(json: flags.Json = False, verbose: flags.Verbose = False, **settings: Any) -> None:
    """Write a synthetic lending scenario with planted faults, and run the pipeline on it."""
    with working(verbose):
        from fairsieve.runtime.demo import write_partners

        seed = abs(settings["seed"] or 0)
        config = home() / "demo" / f"defaults-{seed}" / "demo.yaml"
        with FileLock(home() / "demo.lock"):
            if not config.exists():
                write_partners(config.parent / "partners", seed)
            config.write_bytes((resources.files("fairsieve") / "conf" / "demo.yaml").read_bytes())
        report_progress(f"The demo's files are in {config.parent}")
    run(config=config, json=json, verbose=verbose, **settings)


@app.command(cls=flags.Command)
@flags.with_settings(*flags.TRAINING)
def run(
    files: flags.Files = None,
    config: flags.ConfigFile = None,
    json: flags.Json = False,
    verbose: flags.Verbose = False,
    **settings: Any,
) -> None:
    """Validate and screen the sources, train the learners, and log it all to MLflow."""
    with working(verbose), _checked(files, config, settings) as (checked, agreed):
        result = _run_flow("run", checked, agreed)
    finish(result, json)


@app.command(cls=flags.Command)
@flags.with_settings(*flags.STRESS)
def stress(
    files: flags.Files = None,
    config: flags.ConfigFile = None,
    json: flags.Json = False,
    verbose: flags.Verbose = False,
    **settings: Any,
) -> None:
    """Attack your own sources, and show what each filter withstands."""
    with working(verbose), _checked(files, config, settings) as (checked, agreed):
        from fairsieve.stress.trials import require_enough

        if agreed:
            require_enough(len(agreed.sources))
        result = _run_flow("stress", checked, agreed)
    finish(result, json)


@contextmanager
def _checked(
    files: list[str] | None, config: Path | None, settings: dict[str, Any]
) -> Iterator[tuple["Config", "Agreed | None"]]:
    """The settings and the sources, or whatever is wrong with them, before any server starts.
    Under Dask, the workers read the sources later."""
    report_progress("Checking the files and settings")
    with paused_collection():
        from fairsieve.config import load_config
        from fairsieve.runtime.output import choose_folder
        from fairsieve.screening.admission.agree import read_and_agree
        from fairsieve.table.reading.sources import find_files

    checked = load_config(config, flags.overrides(files, settings))
    choose_folder(checked.out)
    if checked.runner == "dask":
        find_files(checked)
        yield checked, None
        return
    with checked.open_store() as store:
        yield checked, read_and_agree(checked, store.cache)


def _run_flow(command: str, config: "Config", agreed: "Agreed | None") -> "Result":
    from fairsieve.flows import ENTRYPOINTS
    from fairsieve.flows.server import prefect_server
    from fairsieve.screening.admission.validation import warm_up
    from fairsieve.tracking.store import require_reachable

    report_progress("Starting Prefect and MLflow")
    with prefect_server() as await_server:
        with paused_collection():
            require_reachable()
            flow = pkgutil.resolve_name(ENTRYPOINTS[command])
            warm_up()
            from fairsieve.flows.context import Handover, handing_over
        await_server()
        # For the reader alone. Thousands of sources would pass Prefect's limit on parameters.
        shown = config.model_copy(update={"sources": config.sources[:_SOURCES_SHOWN]})
        with handing_over(Handover(config, agreed)):
            result: Result = flow(settings=shown.model_dump(mode="json", exclude_defaults=True))
    return result


@app.command(cls=flags.Command)
@flags.with_settings(*flags.SCREENING)
def screen(
    files: flags.Files = None,
    config: flags.ConfigFile = None,
    json: flags.Json = False,
    verbose: flags.Verbose = False,
    **settings: Any,
) -> None:
    """Give the verdicts that `run` would give, without training and without any server."""
    with working(verbose):
        report_progress("Screening sources")
        with paused_collection():
            from fairsieve.config import load_config
            from fairsieve.runtime.output import choose_folder, save_result
            from fairsieve.runtime.screening import screen_files

        checked = load_config(config, flags.overrides(files, settings))
        folder = choose_folder(checked.out)
        with checked.open_store() as store:
            screened = screen_files(checked, store.cache)
        result = save_result(screened.result, folder, screened.listings)
    finish(result, json)


@app.command(cls=flags.Command)
@flags.with_settings(*flags.AUDIT)
def audit(
    file: Annotated[str, typer.Argument(help="A table of predictions, with outcomes if known.")],
    config: flags.ConfigFile = None,
    json: flags.Json = False,
    verbose: flags.Verbose = False,
    **settings: Any,
) -> None:
    """Per-group risk, fairness gaps and hidden strata of any model's predictions."""
    with working(verbose):
        report_progress("Auditing")
        with paused_collection():
            from fairsieve.config import load_config
            from fairsieve.runtime import audit as step
            from fairsieve.runtime.output import choose_folder, save_result

        checked = load_config(config, flags.overrides([file], settings), defaults={"target": ""})
        folder = choose_folder(checked.out)
        result = save_result(step.audit(checked), folder)
    finish(result, json)


@app.command(cls=flags.Command)
def predict(
    model: Annotated[str, typer.Argument(help="A model folder, or a models:/ URI.")],
    file: Annotated[
        str, typer.Argument(help="The rows: a file, a folder, a pattern, or a source's name.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write them: CSV or Parquet.")],
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read as its `read` and `sources` say.")
    ] = None,
    reasons: Annotated[
        int, typer.Option(min=0, metavar="N", help="Add the N columns that moved each score most.")
    ] = 0,
    source: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Whose rows these are. Otherwise the source column or the file's name says so.",
        ),
    ] = None,
    verbose: flags.Verbose = False,
) -> None:
    """Score a file. Its rows and columns are kept, and the predictions are added."""
    with working(verbose):
        from fairsieve.runtime.predict import predict_file

        rows = predict_file(model, file, out, config, reasons, source)
    stdout.print(f"Scored {counted(rows, 'row')}: {out}", soft_wrap=True)


@app.command(cls=flags.Command)
@flags.with_settings(*flags.MONITOR)
def monitor(
    model: Annotated[str | None, typer.Argument(help="A model folder, or a models:/ URI.")] = None,
    files: Annotated[
        list[str] | None, typer.Argument(help="The new rows: files, folders or patterns.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The outcomes, if any are known.")
    ] = None,
    config: flags.ConfigFile = None,
    json: flags.Json = False,
    verbose: flags.Verbose = False,
    **settings: Any,
) -> None:
    """Compare new rows with those that a model was made from. Exits with 3 on an alert."""
    with working(verbose):
        report_progress("Checking the new rows")
        with paused_collection():
            from fairsieve.config import load_monitoring
            from fairsieve.runtime import monitor as step

        given = flags.overrides(files, settings | {"model": model, "target": target})
        checked = load_monitoring(config, given)
        if os.environ.get("PREFECT_API_URL"):  # Elsewhere, nobody would hear its event.
            from fairsieve.flows.server import prefect_server

            with prefect_server():
                from fairsieve.flows.monitoring import monitor_flow

                result: Any = monitor_flow(settings=checked.model_dump(mode="json"))
        else:
            result = step.monitor(checked, checked.out)
    finish(result, json)


@app.command(cls=flags.Command)
@flags.with_settings(*flags.INIT)
def init(
    files: flags.Files = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write it.")] = Path(
        "fairsieve.yaml"
    ),
    **settings: Any,
) -> None:
    """Write a commented configuration from the files' columns."""
    with working():
        from fairsieve.runtime.init import write_config

        warnings = write_config(flags.overrides(files, settings), out)
    for line in (*warnings, f"Wrote {out}. Check it, then: fairsieve run --config {out}"):
        stdout.print(line, soft_wrap=True)


@app.command(cls=flags.Command)
def serve(
    config: Annotated[Path, typer.Option(metavar="FILE", help="The settings, and the schedule.")],
    port: flags.Port = 4200,
    verbose: flags.Verbose = False,
) -> None:
    """Serve run, screen, stress and monitor as Prefect deployments, on their schedules."""
    with working(verbose, shows_progress=False):
        from fairsieve.config import load_served
        from fairsieve.flows.server import access_file, password_file, prefect_server
        from fairsieve.tracking.store import require_reachable

        loaded, is_own = load_served(config), "PREFECT_API_URL" not in os.environ
        with prefect_server(port) as await_server:
            from fairsieve.flows.served import deployments, register, serve_forever
            from fairsieve.tracking.registry import require_registry

            served = deployments(config, *loaded)
            if loaded[0] and loaded[0].registered_model:
                require_registry(loaded[0].registered_model)
            require_reachable()
            await_server()
            served = register(served)
            page = without_credentials(os.environ["PREFECT_API_URL"]).removesuffix("/api")
            lines = [f"Serving at {page}. Ctrl-C stops it."]
            if is_own:
                lines += [
                    f"At its login page, type the whole line in {password_file()}",
                    f"In other shells, first: source {access_file()}",
                ]
            for each in served:
                schedules = ["the configuration's schedule"] if each.schedule else []
                if each.added_schedules:
                    schedules.append(f"{counted(each.added_schedules, 'schedule')} kept in Prefect")
                remark = f"  # also runs on {' and '.join(schedules)}" if schedules else ""
                name = shlex.quote(each.deployment.full_name)
                lines.append(f"  prefect deployment run {name}{remark}")
            stdout.print("\n".join(lines), soft_wrap=True)
            serve_forever(served)


@app.command(cls=flags.Command)
def clear(
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Empty the `storage` that it names.")
    ] = None,
) -> None:
    """Remove the partners' rows that runs have stored. Results and models stay."""
    with working(shows_progress=False):
        from fairsieve.config import load_config
        from fairsieve.table.storage.store import tidy

        tidied = tidy(load_config(config, {}).storage if config else None, limit_gb=0)
    in_use = f" {tidied.kept / 1e6:,.1f} MB stay, since a run is using them." if tidied.kept else ""
    stdout.print(f"Removed {tidied.removed / 1e6:,.1f} MB.{in_use}")


@app.command(cls=flags.Command)
def ui(port: flags.Port = 5000) -> None:
    """Serve the MLflow UI on the runs, on this machine only."""
    from fairsieve.flows.server import listening_socket
    from fairsieve.tracking.store import is_server, tracking_uri, ui_command

    if is_server(tracking_uri()):
        stdout.print(f"The runs are at {without_credentials(tracking_uri())}", soft_wrap=True)
        return
    with working():
        listening_socket(port).close()
        command, page = ui_command(port)
    log = home() / "ui.log"
    lines = [
        f"MLflow is starting at {page}",
        "If a page shows GenAI's menus, choose Model training at the top left, once.",
        f"Ctrl-C stops it. Its log is {log}",
    ]
    stdout.print("\n".join(lines), soft_wrap=True)
    with log.open("w") as output:
        os.dup2(output.fileno(), sys.stderr.fileno())
    os.execv(command[0], command)
