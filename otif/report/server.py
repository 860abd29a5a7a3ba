"""Serves a page to this computer's browser, and to no one else."""

import logging
import mimetypes
import secrets
import socket
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Self

from flask import Flask, abort, request
from werkzeug import Response
from werkzeug.exceptions import Forbidden
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import WSGIRequestHandler, make_server

from otif.records.errors import OtifError, UsageError
from otif.records.record import cause_of

log = logging.getLogger(__name__)

FOLDER = Path(__file__).parent
_LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def new_app() -> Flask:
    """Its pages link to each other by relative addresses, which keep the token."""
    # Windows takes these from its registry, where they may be text/plain, which a browser would not run.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app = Flask(__name__, root_path=str(FOLDER))
    app.config.update(MAX_CONTENT_LENGTH=1 << 22, TRUSTED_HOSTS=[_LOOPBACK, "localhost"])

    @app.before_request
    def refuse_other_sites() -> None:
        if request.origin not in (None, f"http://{request.host}"):
            abort(403)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    app.register_error_handler(OtifError, lambda error: ({"error": str(error)}, 422))
    return app


class _Quiet(WSGIRequestHandler):
    def log(self, *_: object) -> None:
        """Addresses hold the token, and are of no use to the user."""


class Page:
    """A page that is served at `url` until it is closed. The address holds a random token."""

    def __init__(self, app: Flask, port: int = 0) -> None:
        token = f"/{secrets.token_urlsafe(16)}"
        with _listening(port) as listener:
            mounted = DispatcherMiddleware(Forbidden(), {token: app})
            self._server = make_server(
                _LOOPBACK, port, mounted, True, request_handler=_Quiet, fd=listener.fileno()
            )
        self.url = f"http://{_LOOPBACK}:{self._server.port}{token}/"
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True)
        self._thread.start()

    def show(self, browser: bool = True) -> None:
        """Opens the page in a browser, and serves it until Ctrl+C."""
        log.info("The page is at %s\nPress Ctrl+C when you are done.", self.url)
        with self, suppress(KeyboardInterrupt):
            if browser:
                webbrowser.open(self.url)
            while self._thread.is_alive():
                self._thread.join(0.5)  # Windows does not interrupt an endless wait.

    def close(self) -> None:
        self._server.shutdown()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _listening(port: int) -> socket.socket:
    """Werkzeug would end the process over a port that is taken."""
    try:
        return socket.create_server((_LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise UsageError(
            f"Cannot listen on port {port} ({cause_of(error)}); choose another, or none."
        ) from None
