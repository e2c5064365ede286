import pytest

from fairsieve.cli.flags import _FLAGS
from fairsieve.config import Config, load_config
from tests.support import ROOT


@pytest.mark.parametrize("path", sorted((ROOT / "conf").glob("*.yaml")), ids=lambda p: p.name)
def test_every_example_loads_with_paths_beside_it(path):
    assert load_config(path, {}).sources[0].path.startswith(str(path.parent))


def test_every_flag_mirrors_a_key():
    assert set(_FLAGS) <= set(Config.model_fields)
