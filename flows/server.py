"""A Prefect server of our own: on loopback, behind a password, and ending with its parent."""

import os
import re
import shlex
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_urlsafe

import httpx
from filelock import FileLock

from fairsieve.environment import home, paused_collection, set_defaults, variables
from fairsieve.errors import InputError, ServiceError, without_credentials

_START_SECONDS = 300
_STOP_SECONDS = 10
_LOG_END = 3000
_URL, _PASSWORD = "PREFECT_API_URL", "PREFECT_API_AUTH_STRING"
_HAS_UI = "PREFECT_UI_ENABLED"


@contextmanager
def prefect_server(port: int | None = None) -> Iterator[Callable[[], None]]:
    """Use PREFECT_API_URL, or start a server and set it. Enter this before importing Prefect.

    With a port, the server is for people too: it has the UI and the scheduler. Yields a function
    that waits for the server, so that imports can overlap with its start.
    """
    if url := os.environ.get(_URL):
        _require_answer(url)
        yield lambda: None
        return

    log = home() / "prefect.log"
    set_defaults({"PREFECT_HOME": str(home() / "prefect")})
    # The socket is bound here and handed over, so no other program can take the port meanwhile.
    with listening_socket(port or 0) as listener, log.open("a") as output:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        password = _shared_password(url) if port else f"fairsieve:{token_urlsafe()}"
        arguments = str(listener.fileno()), "full" if port else "api"
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *arguments],
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
            env=os.environ | {_URL: url, "PREFECT_SERVER_API_AUTH_STRING": password},
        )
    no_proxy = f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}"
    try:
        with variables(
            {_URL: url, _PASSWORD: password, _HAS_UI: str(bool(port)), "no_proxy": no_proxy}
        ):
            try:
                yield lambda: _await_own(url, log)
            finally:
                _deliver_pending_records()
    finally:
        try:
            server.communicate(timeout=_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


def listening_socket(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"cannot use port {port} ({cause}). Set --port.") from None


def access_file() -> Path:
    return home() / "prefect.env"


def password_file() -> Path:
    return home() / "prefect.password"


def _shared_password(url: str) -> str:
    """Return the user's own password, or else the home's, kept in files that only they can read."""
    password_file().touch(0o600)
    kept = password_file().read_text().strip() or f"fairsieve:{token_urlsafe()}"
    password = os.environ.get(_PASSWORD) or kept
    password_file().write_text(f"{password}\n")
    access_file().touch(0o600)
    access_file().write_text(f"export {_URL}={url}\nexport {_PASSWORD}={shlex.quote(password)}\n")
    return password


def _deliver_pending_records() -> None:
    """Send Prefect's queued records now. At exit, it would retry a stopped server for minutes."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=_STOP_SECONDS)
    EventsWorker.drain_all(timeout=_STOP_SECONDS)


def _await_own(url: str, log: Path) -> None:
    """Wait until our own server answers or dies. Its port is open from the start."""
    try:
        httpx.get(f"{url}/health", timeout=_START_SECONDS)
    except httpx.HTTPError as error:
        if re.search("not a database|malformed", log.read_text(errors="replace")[-_LOG_END:]):
            raise ServiceError(
                f"{Path(os.environ['PREFECT_HOME'], 'prefect.db')} is damaged. Remove it, and any "
                "files that start with its name. It holds only Prefect's own history and schedules."
            ) from None
        raise ServiceError(f"Cannot reach Prefect at {url} ({error}). Its log is {log}.") from None


def _require_answer(url: str) -> None:
    """Check a server with Prefect's own client, which knows the user's certificates and profile."""
    from prefect import get_client
    from prefect.settings import temporary_settings

    address, advice = without_credentials(url), "Start it, or unset PREFECT_API_URL."
    impatient = {"api.url": url, "api.request_timeout": 10, "client.max_retries": 2}
    try:
        with temporary_settings(impatient), get_client(sync_client=True) as client:  # type: ignore[arg-type]
            client.read_flows(limit=1)
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        if status in (401, 403):
            fault = f"Prefect at {address} refuses access. Check {_PASSWORD} or PREFECT_API_KEY."
        elif status in (404, 405):
            fault = f"{address} is not Prefect's API. PREFECT_API_URL should end in /api."
        else:
            fault = f"Cannot reach Prefect at {address} ({error.response.reason_phrase}). {advice}"
        raise ServiceError(fault) from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, RuntimeError, ValueError) as error:
        cause = without_credentials(str(error))
        raise ServiceError(f"Cannot reach Prefect at {address} ({cause}). {advice}") from None


def _serve(descriptor: int, is_full: bool) -> None:
    def end_with_parent() -> None:
        sys.stdin.read()  # Returns when the parent closes the pipe, or dies in any way.
        if server is None or not server.started:
            os._exit(0)
        server.should_exit = True

    server = None
    threading.Thread(target=end_with_parent, daemon=True).start()
    set_defaults(
        {
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(is_full),  # Automations notify by them.
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            _HAS_UI: str(is_full),
            "PREFECT_UI_STATIC_DIRECTORY": str(home() / "prefect" / "ui"),
            # Held in memory, a killed run's claim on its deployment would never expire.
            "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": (
                "prefect.server.concurrency.lease_storage.filesystem"
            ),
        }
    )
    with paused_collection():
        import uvicorn
        from prefect.server.api.server import create_app

        app = create_app(ephemeral=not is_full, final=True)

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            # Two first starts at once would race to migrate the database.
            with FileLock(home() / "prefect.lock"):
                await super().startup(sockets)

    server = Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2))
    server.run([socket.socket(fileno=descriptor)])
    os._exit(0)  # Tearing down the interpreter takes seconds, and the parent is waiting.


if __name__ == "__main__":
    _serve(int(sys.argv[1]), "full" in sys.argv)
