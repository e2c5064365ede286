"""SFTP, as fsspec offers it and with what an unattended run needs besides."""

import io
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import paramiko
from filelock import FileLock
from fsspec.implementations.sftp import SFTPFileSystem

from fairsieve.environment import home

_SILENCE_SECONDS = 60


class SftpFileSystem(SFTPFileSystem):  # type: ignore[misc]
    """Checks the server's key, reconnects, follows links, and keeps its folders to their owner."""

    def _connect(self) -> None:
        """Connect, if the server's key is in ~/.ssh/known_hosts or is the one it first had."""
        self.client, known = paramiko.SSHClient(), home() / "known_hosts"
        self.client.load_system_host_keys()
        self.client.set_missing_host_key_policy(self.host_key_policy)
        with FileLock(home() / "known_hosts.lock"):
            known.touch()
            self.client.load_host_keys(str(known))
            try:
                self.client.connect(self.host, **{"timeout": _SILENCE_SECONDS} | self.ssh_kwargs)
            except paramiko.BadHostKeyException:
                self.client.close()
                raise ConnectionError(
                    f"the key of {self.host} has changed. If it should have, remove its line from "
                    f"~/.ssh/known_hosts and from {known}"
                ) from None
        self._session = self.client.open_sftp()
        self._session.sock.settimeout(_SILENCE_SECONDS)

    @property
    def ftp(self) -> paramiko.SFTPClient:
        """The session. fsspec keeps a file system for ever, but a server ends an idle session."""
        if self._session.sock.closed:
            self.client.close()
            self._connect()
        return self._session

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        """All that follows the host is the path, even a `?` or a `#`."""
        _, has_host, rest = path.partition("://")
        return f"/{rest.partition('/')[2]}" if has_host else path

    @staticmethod
    def _get_kwargs_from_urls(address: str) -> dict[str, Any]:
        parts = urlsplit(address)
        given = {"host": parts.hostname, "port": parts.port, "username": parts.username}
        return {key: value for key, value in given.items() if value}

    def ls(self, path: str, detail: bool = False) -> list[Any]:
        """A link to a file is listed as a file, as it is in a local folder."""
        entries = super().ls(path, detail)
        for entry in entries if detail else ():
            with suppress(FileNotFoundError):  # A link may lead nowhere.
                is_link = entry["type"] == "link"
                if is_link and (target := self.info(entry["name"]))["type"] == "file":
                    entry.update(target)
        return list(entries)

    def mkdir(self, path: str, create_parents: bool = True, mode: int = 0o700) -> None:
        super().mkdir(path, create_parents, mode)

    # fsspec's own versions of these two wait for the server's answer to every 32 KB.

    def pipe_file(self, path: str, value: bytes, **options: Any) -> None:
        self.ftp.putfo(io.BytesIO(value), self._strip_protocol(path))

    def cat_file(
        self, path: str, start: int | None = None, end: int | None = None, **options: Any
    ) -> bytes:
        self.ftp.getfo(self._strip_protocol(path), content := io.BytesIO())
        return content.getvalue()[start:end]
