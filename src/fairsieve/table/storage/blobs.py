"""Bytes at an address, which are named by their hash and checked whenever they are read."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from fairsieve.errors import ServiceError, without_credentials


class Damaged(ServiceError):
    """Stored bytes are missing, or are not those that were written."""


@contextmanager
def naming_storage(action: str, address: str) -> Iterator[None]:
    try:
        yield
    except (ServiceError, MemoryError):
        raise
    except Exception as error:  # Each storage library raises errors of its own.
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise ServiceError(
            f"storage: cannot {action} {address} ({without_credentials(cause).rstrip('.')}). Check "
            "the address, that it has room, and that every worker has access to it."
        ) from error


def write_bytes(address: str, content: bytes) -> None:
    """Write a file so that a reader sees all of it, or nothing."""
    # It is not imported at the top, since a saved model runs without fsspec.
    from fairsieve.io.filesystems import locate, write_file

    with naming_storage("write to", address.rpartition("/")[0]):
        write_file(*locate(address), content)


def read_bytes(address: str) -> bytes | None:
    from fairsieve.io.filesystems import locate

    with naming_storage("read from", address.rpartition("/")[0]):
        system, path = locate(address)
        try:
            return bytes(system.cat_file(path))
        except FileNotFoundError:
            return None


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Blob:
    folder: str
    sha256: str
    suffix: str

    @classmethod
    def write(cls, folder: str, content: bytes, suffix: str) -> "Blob":
        blob = cls(folder, digest(content), suffix)
        write_bytes(blob.address, content)
        return blob

    @property
    def address(self) -> str:
        return f"{self.folder}/{self.sha256}{self.suffix}"

    def read(self) -> bytes:
        content = read_bytes(self.address)
        if content is None or digest(content) != self.sha256:
            raise Damaged(
                f"storage: {self.address} was removed or changed during the run. Run again, and "
                "it is rebuilt."
            )
        return content
