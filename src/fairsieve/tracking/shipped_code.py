"""The copy of our code that a model carries.

A process imports a package's name only once. So the copy is named after its content, and models of
different releases each run their own, beside any fairsieve that is installed.
"""

import hashlib
import re
from pathlib import Path

from fairsieve.version import __version__

LOADER = "tracking.served"
_NOT_SHIPPED = {
    "__main__",
    "audit",
    "cli",
    "conf",
    "config",
    "estimators",
    "flows",
    "monitoring",
    "promotion",
    "report",
    "results",
    "runtime",
    "screening",
    "stress",
    "tasks",
    "tracking",
    "training",
}
_OWN_IMPORT = re.compile(r"^(\s*from )fairsieve\b", re.MULTILINE)
_SHARED_ERRORS = """

# A program that has imported fairsieve catches and filters these by its own classes.
if _installed := __import__("sys").modules.get("fairsieve.errors"):
    InputError = getattr(_installed, "InputError", InputError)
    DataWarning = getattr(_installed, "DataWarning", DataWarning)
"""


def write_package(folder: Path) -> Path:
    """Write the package into this folder, and return its path."""
    sources = _sources()
    name = "fairsieve_" + hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]
    for path, source in sources.items():
        (file := folder / name / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(_OWN_IMPORT.sub(rf"\g<1>{name}", source), encoding="utf-8")
    return folder / name


def _sources() -> dict[str, str]:
    root = Path(__file__).parents[1]
    modules = (file.relative_to(root) for file in root.rglob("*.py"))
    paths = [each for each in modules if each.parts[0].removesuffix(".py") not in _NOT_SHIPPED]
    paths.append(Path(*LOADER.split(".")).with_suffix(".py"))
    sources = {each.as_posix(): (root / each).read_text(encoding="utf-8") for each in paths}
    # Our own two change the process that imports them, which a model must not.
    return sources | {
        "__init__.py": f'"""The part of fairsieve {__version__} that scores rows."""\n',
        "tracking/__init__.py": "",
        "errors.py": sources["errors.py"] + _SHARED_ERRORS,
    }
