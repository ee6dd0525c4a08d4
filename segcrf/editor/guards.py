"""Keeping other web sites away from the editor, although the user's browser can reach both."""

from flask import Flask, Response, abort, request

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


def guard(app: Flask) -> None:
    """Make `app` refuse other hosts, other origins and large requests."""
    # A site whose name is made to resolve to 127.0.0.1 still sends that name as the host.
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST
    app.before_request(_refuse_other_origins)
    app.after_request(_with_headers)


def _refuse_other_origins() -> None:
    own = f"http://{request.host}"
    # Browsers leave Origin off the request for an image or a script, but not Sec-Fetch-Site.
    is_own = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    follows_link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
    if request.headers.get("Origin", own) != own or not (is_own or follows_link):
        abort(403, "requests from other sites are refused")


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
