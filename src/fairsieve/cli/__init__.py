"""The command line. Commands import what they need when they run, so that help is instant."""

from fairsieve.cli.commands import app
from fairsieve.environment import disable_telemetry


def main() -> None:
    disable_telemetry()
    app(prog_name="fairsieve")
