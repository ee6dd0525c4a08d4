"""The editor's addresses. A request names its image by number, or else means the first shown."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from flask import Flask, Response, abort, g, request
from werkzeug.exceptions import HTTPException

from segcrf.base.errors import InputError
from segcrf.batch.faults import collected_warnings, explain
from segcrf.editor import messages, pictures, saving
from segcrf.editor.ahead import Ahead
from segcrf.editor.applying import apply_classes
from segcrf.editor.changes import Changes, OutOfDateError, require_newest
from segcrf.editor.export import export
from segcrf.editor.folder import Folder
from segcrf.editor.guards import Keys, guard
from segcrf.editor.jobs import Jobs
from segcrf.editor.session import Session
from segcrf.io.annotations.hints_file import ClassId, validated
from segcrf.tasks.annotating.stacking import Which

_BYTES = "application/octet-stream"
# About 8 kB each.
_KEPT_THUMBNAILS = 2048


class Terminal(NamedTuple):
    """What the command does for the editor.

    `commands(image, hints_file)` gives the one for the same labels and the one that reopens.
    """

    say: Callable[[str], None]
    commands: Callable[[Path, Path], tuple[str, str]]


def create_app(folder: Folder, terminal: Terminal, keys: Keys) -> Flask:
    """Return the web application. No request names a file to read or to write."""
    app = Flask(__name__, static_folder="page")
    guard(app, keys)
    for kind in (HTTPException, InputError, OSError, MemoryError):
        app.register_error_handler(kind, lambda error: _refusal(folder, error))
    app.before_request(lambda: _read_request(folder))
    _add_pictures(app, folder)
    _add_work(app, folder, terminal)
    return app


def _add_pictures(app: Flask, folder: Folder) -> None:
    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/photo")
    def photo() -> Response:
        return Response(pictures.photo_png(folder.session(g.image).image), mimetype="image/png")

    @lru_cache(_KEPT_THUMBNAILS)
    def small(number: int) -> bytes:
        with collected_warnings():
            return pictures.thumbnail_jpeg(folder.image(number))

    @app.get("/thumbnail")
    def thumbnail() -> Response:
        return Response(small(g.image), mimetype="image/jpeg")

    @app.get("/labels/<any(before, after):layer>")
    def labels(layer: str) -> Response:
        session = folder.session(g.image)
        answer = session.draft_or_answer() if "draft" in request.args else session.answer()
        which: Which = "before" if layer == "before" else "labels"
        body = messages.stack_message(answer.stack, which, with_objects="objects" in request.args)
        headers = {"Segcrf-Facts": json.dumps(messages.facts_message(answer))}
        return Response(body, headers=headers, mimetype=_BYTES)

    @app.get("/cutout")
    def cutout() -> Response:
        session = folder.session(g.image)
        return Response(pictures.cutout_png(session.image, session.answer()), mimetype="image/png")


def _add_work(app: Flask, folder: Folder, terminal: Terminal) -> None:
    changes, ahead, jobs = Changes(folder), Ahead(folder), Jobs(terminal.say)
    ahead.look_from(folder.first)

    @app.get("/folder")
    def images() -> dict[str, Any]:
        return messages.folder_message(folder)

    @app.get("/states")
    def states() -> dict[str, Any]:
        return {"states": folder.states}

    @app.post("/uses")
    def uses() -> dict[str, Any]:
        return {
            "images": len(changes.images_with(validated(ClassId, g.fields.get("class"), "class")))
        }

    @app.get("/setup")
    def setup() -> dict[str, Any]:
        session = folder.session(g.image)
        folder.catch_up(session.journal)
        return messages.setup_message(folder, g.image, session)

    @app.post("/visit")
    def visit() -> dict[str, Any]:
        folder.visit(g.image)
        ahead.look_from(g.image)
        message, session = setup(), folder.session(g.image)
        notice, session.notice = session.notice, ""
        return message | {"notice": notice}

    @app.get("/status")
    def status() -> dict[str, Any]:
        folder.unsaved(retry=True)
        if (session := folder.open_session(g.image)) is not None:
            folder.catch_up(session.journal)
        return messages.status_message(folder, g.image, session, jobs.progress)

    @app.post("/edits")
    def edits() -> dict[str, Any]:
        session = changes.apply(g.image, g.fields)
        if g.fields["type"] == "network":
            ahead.look_from(g.image)
        return messages.hints_message(folder, g.image, session)

    @app.post("/save")
    def save() -> dict[str, Any]:
        session = folder.session(g.image)
        folder.catch_up(session.journal)
        return _saved(folder, session, terminal)

    @app.post("/export")
    def export_all() -> dict[str, Any]:
        jobs.start("Export", partial(export, folder))
        return messages.job_message(jobs.progress)

    @app.post("/apply")
    def apply_to_all() -> dict[str, Any]:
        jobs.start("Apply to all images", partial(apply_classes, folder))
        return messages.job_message(jobs.progress)


def _saved(folder: Folder, session: Session, terminal: Terminal) -> dict[str, Any]:
    answer, hints_file = session.answer(), session.journal.file
    require_newest(answer.hints, g.fields)
    if answer.failure or answer.stack.is_empty:
        raise InputError(f"there are no labels to save yet. {answer.failure or answer.advice}")
    folder.save(g.image, session.journal)
    if hints_file.fault is not None:
        raise hints_file.fault
    notices: list[str] = []
    files = [str(file) for file in saving.save(folder, g.image, answer.stack, notices)]
    command, reopen = terminal.commands(folder.paths[g.image], hints_file.path)
    for line in (*(f"wrote {file}" for file in files), *notices, f"the same labels: {command}"):
        terminal.say(line)
    return {"files": files, "notices": notices, "command": command, "reopen": reopen}


def _read_request(folder: Folder) -> None:
    """Set ``g.fields`` and ``g.image``."""
    is_post = request.method == "POST" and request.endpoint is not None
    # A form on another site can post anything but JSON.
    posted = request.get_json() if is_post else request.args.to_dict()
    g.fields = fields = posted if isinstance(posted, dict) else {}
    image = str(fields.get("image", folder.first))
    if not image.isdecimal() or int(image) >= len(folder.paths):
        abort(404, f"there is no image number {image}")
    g.image = int(image)


def _refusal(folder: Folder, error: Exception) -> tuple[dict[str, Any], int]:
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or 500
    reply: dict[str, Any] = {"error": explain(error)}
    if isinstance(error, OutOfDateError):
        hints = messages.hints_message(folder, g.image, folder.session(g.image))
        return reply | {"hints": hints}, 409
    return reply, 400 if isinstance(error, InputError) else 500
