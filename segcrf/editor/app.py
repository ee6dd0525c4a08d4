"""The editor's addresses, and the server that answers at them."""

import json
import os
import socket
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import imagecodecs
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from segcrf.base.errors import InputError
from segcrf.editor.guards import HOST, guard
from segcrf.editor.messages import facts_message, hints_message, labels_message, setup_message
from segcrf.editor.session import Answer, Session
from segcrf.render.stage import Stage


class Saved(NamedTuple):
    """The files of a save, the command that gives the same labels, and the one that reopens it."""

    files: list[str]
    command: str
    reopen: str


def create_app(session: Session, save: Callable[[Answer], Saved]) -> Flask:
    """Return the web application. No request names a file: `save` alone chooses what is written."""
    app = Flask(__name__, static_folder="page")
    guard(app)
    for kind in (HTTPException, InputError, OSError, MemoryError):
        app.register_error_handler(kind, _refusal)

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/setup")
    def setup() -> dict[str, Any]:
        return setup_message(session)

    @app.get("/photo")
    def photo() -> Response:
        return Response(_photo_png(session), mimetype="image/png")

    @app.get("/opened")
    def opened() -> Response:
        if session.opened is None:
            abort(404, "no scribbles were opened")
        return Response(labels_message(session.opened), mimetype="application/octet-stream")

    @app.post("/edits")
    def edits() -> dict[str, Any]:
        hints = session.journal.apply(request.get_json())
        # The page asks for the labels next; starting now hides that round trip.
        threading.Thread(target=session.answer, daemon=True).start()
        return hints_message(hints)

    @app.get("/labels/<any(before, after):layer>")
    def labels(layer: str) -> Response:
        return _labels_response(session.answer(), layer)

    @app.post("/save")
    def save_files() -> dict[str, Any]:
        request.get_json()  # a form on another site can post anything but JSON
        answer = session.answer()
        if answer.result is None:
            raise InputError(f"there are no labels to save yet. {answer.advice or answer.warning}")
        return save(answer)._asdict()

    return app


def listening_server(app: Flask, port: int) -> BaseWSGIServer:
    """Return a server that is bound to `port` of this machine alone; 0 takes any free port."""
    # Bound here, because Werkzeug would print its own message and end the process.
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"can't listen on port {port} ({reason}): choose another") from error
    with listener:
        return make_server(HOST, port, app, True, request_handler=_Handler, fd=listener.fileno())


class _Handler(WSGIRequestHandler):
    # Otherwise a short answer can wait 40 ms for its header to be acknowledged.
    disable_nagle_algorithm = True

    def log_request(self, *_: object, **__: object) -> None:
        """Keep the terminal free of a line for each stroke."""


def _photo_png(session: Session) -> bytes:
    image = session.image
    stage = Stage(image.pixels, session.shape, mask=image.mask, channel_axis=image.channel_axis)
    # Within one machine, compressing takes longer than sending.
    return bytes(imagecodecs.png_encode(stage.photo(), level=0, filter=imagecodecs.PNG.FILTER.NONE))


def _labels_response(answer: Answer, layer: str) -> Response:
    body = b""
    if answer.result is not None:
        body = labels_message(answer.result.before if layer == "before" else answer.result.labels)
    headers = {"Segcrf-Facts": json.dumps(facts_message(answer))}
    return Response(body, headers=headers, mimetype="application/octet-stream")


def _refusal(error: Exception) -> tuple[dict[str, Any], int]:
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or 500
    return {"error": str(error) or "out of memory"}, 400 if isinstance(error, InputError) else 500
