"""The command line. Commands import what they need when they run, so that help is instant."""

from fairsieve.cli.commands import app
from fairsieve.environment import disable_telemetry, share_freed_memory


def main() -> None:
    disable_telemetry()
    share_freed_memory()
    app(prog_name="fairsieve")
