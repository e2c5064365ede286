"""A Prefect server for one run: on loopback, behind a password, and ending with its parent."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from secrets import token_urlsafe

import httpx
from filelock import FileLock

from fairsieve.environment import home, paused_collection, set_defaults
from fairsieve.errors import ServiceError, without_credentials

_START_SECONDS = 300
_STOP_SECONDS = 10


@contextmanager
def prefect_server() -> Iterator[Callable[[], None]]:
    """Use PREFECT_API_URL, or start a server and set it. Enter this before importing Prefect.

    Yields a function that waits for the server, so that imports can overlap with its start.
    """
    if url := os.environ.get("PREFECT_API_URL"):
        _await_answer(url, seconds=10, advice="Start it, or unset PREFECT_API_URL.")
        yield lambda: None
        return

    log = home() / "prefect.log"
    password = f"fairsieve:{token_urlsafe()}"
    set_defaults({"PREFECT_HOME": str(home() / "prefect")})
    # The socket is bound here and handed over, so no other program can take the port meanwhile.
    with socket.create_server(("127.0.0.1", 0)) as listener, log.open("a") as output:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
            env=os.environ | {"PREFECT_SERVER_API_AUTH_STRING": password},
        )
    exported = {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": password}
    os.environ.update(exported)
    os.environ["no_proxy"] = (
        f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}"
    )
    try:
        yield lambda: _await_answer(url, _START_SECONDS, advice=f"Its log is {log}.")
    finally:
        _deliver_pending_records()
        for name in exported:
            del os.environ[name]
        try:
            server.communicate(timeout=_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


def _deliver_pending_records() -> None:
    """Left for the exit, Prefect's workers would retry a stopped server for minutes."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=_STOP_SECONDS)
    EventsWorker.drain_all(timeout=_STOP_SECONDS)


def _await_answer(url: str, seconds: float, advice: str) -> None:
    user, _, password = os.environ.get("PREFECT_API_AUTH_STRING", "").partition(":")
    key = os.environ.get("PREFECT_API_KEY")
    address = without_credentials(url)
    try:
        answer = httpx.post(
            f"{url.rstrip('/')}/flows/count",
            auth=(user, password) if user else None,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=seconds,
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ServiceError(f"Cannot reach Prefect at {address} ({error}). {advice}") from None
    if answer.status_code in (401, 403):
        raise ServiceError(f"Prefect at {address} refuses access. Check PREFECT_API_AUTH_STRING.")
    if answer.status_code in (404, 405):
        raise ServiceError(f"{address} is not Prefect's API. PREFECT_API_URL should end in /api.")


def _serve(descriptor: int) -> None:
    def end_with_parent() -> None:
        sys.stdin.read()  # Returns when the parent closes the pipe, or dies in any way.
        if server is None or not server.started:
            os._exit(0)
        server.should_exit = True

    server = None
    threading.Thread(target=end_with_parent, daemon=True).start()
    set_defaults(
        {"PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false", "PREFECT_UI_ENABLED": "false"}
    )
    with paused_collection():
        import uvicorn
        from prefect.server.api.server import create_app

        app = create_app(ephemeral=True, final=True)

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            # Two first starts at once would race to migrate the database.
            with FileLock(home() / "prefect.lock"):
                await super().startup(sockets)

    server = Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2))
    server.run([socket.socket(fileno=descriptor)])
    os._exit(0)  # Tearing down the interpreter takes seconds, and the parent is waiting.


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
