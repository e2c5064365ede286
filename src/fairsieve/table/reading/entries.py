"""The settings of one file, or of the files in one place."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Self
from urllib.parse import unquote

from pydantic import PrivateAttr, field_validator, model_validator

from fairsieve.errors import without_credentials
from fairsieve.io.locations import Found, is_remote
from fairsieve.io.options import ReadOptions

_BEFORE_THE_HOST = re.compile(r"\b((?:abfss?|wasbs?|sftp|ssh|ftp|smb)://)[\w.-]+@")
"""Azure's container, or an account's name. Elsewhere, what stands there may be a token."""
_SECRET = re.compile(r"\?.*=|://[^/:]*:(?!:|\d+/)[^@]*@")
"""A token in a query string, or a password that has a slash in it."""


def listed(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


def without_secret(path: str) -> str:
    shown = _BEFORE_THE_HOST.sub(r"\1", path)
    has_secret = without_credentials(shown) != shown or _SECRET.search(shown)
    if is_remote(path) and has_secret:
        raise ValueError(
            "an address holds a password or a token, which would be logged with the "
            "run. Put credentials in the environment"
        )
    return path


class SourceFile(ReadOptions):
    path: str
    """A file, a folder or a pattern, here or at an address such as s3://bucket/partners."""
    name: str | None = None
    """The source's name. All files that are given one name are one source. Without a name, each
    file is a source, called by its file name without extensions."""
    query: str | None = None
    """A SQL query to read in place of a file. It needs a `name`."""
    url_variable: str = ""
    """The environment variable that holds the database's SQLAlchemy URL, for a `query`."""

    _folders: tuple[str, ...] = PrivateAttr(())
    _skipped: Sequence[str] = PrivateAttr(())

    def found(self, file: Found, name: str, skipped: Sequence[str]) -> Self:
        """Return the entry of one of the files that this entry stands for."""
        entry = self.model_copy(update={"path": file.address, "name": name})
        entry._folders, entry._skipped = file.folders, skipped
        return entry

    def covers(self, address: str) -> bool:
        """Whether `path` is this file, a folder above it, or a pattern that matches it."""
        file, own = (
            PurePath(each if is_remote(each) else os.path.abspath(each))  # noqa: PTH100
            for each in (address, self.path)
        )
        return file.is_relative_to(own) or file.match(str(own))

    @property
    def partition(self) -> dict[str, str]:
        """The columns that the file's folders stand for, as in `year=2024/`."""
        pairs = (folder.partition("=") for folder in self._folders)
        return {unquote(key): unquote(value) for key, sign, value in pairs if key and sign}

    @property
    def folders(self) -> tuple[str, ...]:
        """The folders between the entry's path and this file."""
        return self._folders

    @property
    def skipped(self) -> Sequence[str]:
        """The subfolders beside the file, which were not read."""
        return self._skipped

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**{key: getattr(self, key) for key in ReadOptions.model_fields})

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: object) -> object:
        if isinstance(given, dict) and given.get("query"):
            if not given.get("name") or not str(given.get("url_variable", "")).isidentifier():
                raise ValueError(
                    "a query needs a `name`, and the name of a variable as `url_variable`"
                )
            return given | {"path": f"query {given['name']}"}
        return {"path": str(given)} if isinstance(given, str | Path) else given

    @field_validator("path")
    @classmethod
    def _holds_no_secret(cls, path: str) -> str:
        return without_secret(path)
