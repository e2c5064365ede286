"""Steps 1 to 4, with a task for each source."""

from fairsieve.config import Config
from fairsieve.flows.wiring import call, fan_out
from fairsieve.steps.agree import Agreement
from fairsieve.steps.ingest import find_files
from fairsieve.steps.screen import Screened
from fairsieve.tasks import pipeline as tasks


def screen_in_tasks(config: Config) -> tuple[Agreement, Screened]:
    files = fan_out("Reading files", tasks.ingest_file, find_files(config), config)
    sources = [source for file in files for source in file]
    agreement = call("Agreeing on the schema", tasks.agree_on_schema, sources, config)
    valid = fan_out("Validating sources", tasks.validate_source, sources, agreement, config.seed)
    return agreement, call("Screening sources", tasks.screen_sources, valid, agreement, config)
