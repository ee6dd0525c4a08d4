"""Keeping the editor to its user, although other accounts and web sites can reach the port."""

import secrets
from pathlib import PurePosixPath
from typing import Any

from flask import Flask, Response, abort, redirect, request

HOST = "127.0.0.1"
# A stroke of a few minutes, with room to spare.
LARGEST_REQUEST = 1 << 20

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # The next editor on this port shows another image at the same addresses.
    "Cache-Control": "no-store",
}
# Flask would ask the system, and some Windows installations say that a script is plain text.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", "": "text/html"}
_NO_TOKEN = "Open the whole address that segcrf paint printed: each run has a new one."


class Keys:
    """The `token` that each request must carry, and a `ticket` that is exchanged for it once.

    The browser is started with the ticket, since any account can read a process's arguments. No
    cookie is used: a browser would send it to every other port of this machine too.
    """

    def __init__(self) -> None:
        self.token, self.ticket = secrets.token_hex(16), secrets.token_hex(16)

    def admit(self) -> Any:
        if request.endpoint == "static" or _carries("token", self.token):
            return None  # the page's scripts are no secret
        if request.endpoint != "page":
            return {"error": _NO_TOKEN, "earlierRun": True}, 403
        if not _carries("ticket", self.ticket):
            return Response(_NO_TOKEN, 403, mimetype="text/plain")
        self.ticket = secrets.token_hex(16)
        return redirect(f"/?token={self.token}")


def guard(app: Flask, keys: Keys) -> None:
    """Make `app` refuse other hosts, other origins, large requests, and any without the token."""
    # A site whose name is made to resolve to 127.0.0.1 still sends that name as the host.
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST
    app.before_request(_refuse_other_origins)
    app.before_request(keys.admit)
    app.after_request(_with_headers)


def _carries(name: str, secret: str) -> bool:
    return secrets.compare_digest(request.args.get(name, "").encode(), secret.encode())


def _refuse_other_origins() -> None:
    own = f"http://{request.host}"
    # Browsers leave Origin off the request for an image or a script, but not Sec-Fetch-Site.
    is_own = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    follows_link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
    if request.headers.get("Origin", own) != own or not (is_own or follows_link):
        abort(403, "requests from other sites are refused")


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint in ("page", "static") and response.status_code == 200:
        response.mimetype = _TYPES[PurePosixPath(request.path).suffix.removesuffix(".html")]
    return response
