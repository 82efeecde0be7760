"""The page over HTTP: read-only, and only for the names by which this machine is meant to be reached."""

import ipaddress
import logging
import socket
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import flask
from waitress import wasyncore
from waitress.server import create_server
from werkzeug.exceptions import HTTPException
from werkzeug.utils import secure_filename

from profdb.model.errors import ProfdbError
from profdb.query.describe import list_views
from profdb.web import console
from profdb.web.content import outline as outline_of
from profdb.web.live import LiveStore
from profdb.web.page import as_json, page_text

_THREADS, _QUERIES_AT_ONCE, _LONGEST_REQUEST = 8, 2, 2**20
# A query that was just cancelled holds its place a moment longer.
_CANCELLING_SECONDS = 2
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Server:
    """It answers at `url`, from threads of its own, until it is closed."""

    def __init__(
        self, live: LiveStore, host: str, port: int, allowed_hosts: Iterable[str], query_seconds: float
    ) -> None:
        if not 0 < query_seconds <= 86_400:
            raise ProfdbError("A query's time limit is a number of seconds above 0, and at most a day.")
        # A store that cannot be read, or a filter that matches nothing, is told at once.
        live.require_match()
        listener = _listening(host, port)
        address, port = listener.getsockname()[:2]
        self.is_loopback = ipaddress.ip_address(address).is_loopback
        own_name = [] if self.is_loopback else [socket.gethostname()]
        shown = own_name[0] if ipaddress.ip_address(address).is_unspecified else host
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{port}/"
        hosts = {name.lower() for name in ("localhost", host, *own_name, *allowed_hosts)}
        # It would warn whenever a request has to wait.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._channels: dict[int, Any] = {}
        self._server: Any = create_server(
            _application(live, hosts, self.is_loopback, query_seconds),
            map=self._channels,
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=_LONGEST_REQUEST,
            asyncore_use_poll=True,
            # So that it notices when a reader cancels a query.
            channel_request_lookahead=1,
        )
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    def wait(self) -> None:
        self._thread.join()

    def close(self) -> None:
        if self._thread.is_alive():
            self._server.task_dispatcher.shutdown()
            trigger = self._server.trigger
            # Without the lock, a loop that is already awake can close the trigger before it is pulled.
            with trigger.lock:
                trigger.thunks.append(lambda: wasyncore.close_all(self._channels))
                trigger.pull_trigger()
            self.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<profdb at {self.url}>"


def _listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0].rstrip(".")
        raise ProfdbError(
            f"Cannot listen on {host}, port {port}: {cause}. Try another --port or --host."
        ) from error


def _is_own(host_header: str, hosts: set[str], is_loopback: bool) -> bool:
    """Another site can point a name of its own at this machine, but it cannot pose as an address."""
    with suppress(ValueError):
        name = urlsplit(f"//{host_header}").hostname or ""
        return name in hosts or ipaddress.ip_address(name).is_loopback or not is_loopback
    return False


def _json(content: object, status: int = 200) -> flask.Response:
    body = content if isinstance(content, bytes) else as_json(content)
    return flask.Response(body, status, mimetype="application/json")


def _application(live: LiveStore, hosts: set[str], is_loopback: bool, query_seconds: float) -> flask.Flask:
    app, request = flask.Flask(__name__, static_folder=None), flask.request
    queries = threading.Semaphore(_QUERIES_AT_ONCE)

    @app.before_request
    def refuse_strangers() -> None:
        if not _is_own(request.headers.get("Host", ""), hosts, is_loopback):
            flask.abort(403, "This server is not known by that name. Start it with --allow-host NAME.")
        if request.path != "/" and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
            flask.abort(403, "Only the page itself can ask for this.")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(ProfdbError)
    def explain(error: ProfdbError) -> flask.Response:
        return _json({"error": str(error)}, 400)

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> flask.Response:
        return _json({"error": error.description}, error.code or 500)

    @app.get("/")
    def page() -> str:
        try:
            content = live.outline()
        except ProfdbError as error:
            # The page shows the cause, and recovers when that is gone.
            content = outline_of({}) | {"version": None, "without_runs": str(error)}
        return page_text(content | {"views": list_views().rows})

    @app.get("/api/version")
    def version() -> flask.Response:
        return _json(live.version())

    @app.get("/api/outline")
    def outline() -> flask.Response:
        return _json(live.outline())

    @app.get("/api/trace")
    def trace() -> flask.Response:
        # An open file outlives its folder.
        with tempfile.TemporaryDirectory(prefix="profdb-") as folder:
            live.write_trace(request.args.to_dict(), path := Path(folder) / "trace.json.gz")
            name = secure_filename(request.args["run"]) or "trace"
            return flask.send_file(path.open("rb"), "application/gzip", True, f"{name}.json.gz")

    @app.get("/api/<name>")
    def part(name: str) -> flask.Response:
        return _json(live.part(name, request.args.to_dict()))

    @app.post("/api/sql")
    def sql() -> flask.Response:
        match request.get_json():
            case {"sql": str(text), **more} if isinstance(pattern := more.get("run", ""), str):
                runs = live.run_names(pattern or None)
            case _:
                raise ProfdbError('Send {"sql": TEXT}, and perhaps "run": GLOB.')
        if not queries.acquire(timeout=_CANCELLING_SECONDS):
            flask.abort(429, "Other queries are still running. Try again when they have ended.")
        try:
            is_cancelled = request.environ["waitress.client_disconnected"]
            return _json(console.answer(live.store, runs, text, query_seconds, is_cancelled))
        finally:
            queries.release()

    return app
