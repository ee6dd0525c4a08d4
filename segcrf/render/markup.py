"""The pieces of a self-contained HTML page. Text is escaped here, and nowhere else."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from importlib.resources import files

import numpy as np
from PIL import Image

from segcrf import __version__

_JPEG_QUALITY = 88
# Whatever a name or a setting holds, the page can fetch nothing.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


class Html(str):
    """Markup that is safe to insert as it is. Any other value is text."""


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """Return an element. In attribute names, ``class_`` is "class" and ``a_b`` is "a-b"."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(value)}"'
        for key, value in attributes.items()
    )
    content = "".join(child if isinstance(child, Html) else _escaped(child) for child in children)
    closing = "" if name in ("img", "input", "meta", "source") else f"</{name}>"
    return Html(f"<{name}{pairs}>{content}{closing}")


def picture(pixels: np.ndarray, description: str, encoding: str = "jpeg") -> Html:
    """Return an RGB array as an embedded image: "jpeg" for photos, "png" for line drawings."""
    source = data_address(pixels, encoding)
    return tag("img", src=source, alt=description, width=pixels.shape[1], height=pixels.shape[0])


def data_address(pixels: np.ndarray, encoding: str) -> str:
    buffer = io.BytesIO()
    # Colour is kept at full resolution, since single pixels of it are what the reader looks for.
    Image.fromarray(pixels).save(buffer, encoding, quality=_JPEG_QUALITY, subsampling=0)
    return f"data:image/{encoding};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> Html:
    """Return a table whose first column names its rows."""
    head = [tag("tr", *(tag("th", name, scope="col") for name in header))] if header else []
    body = [
        tag("tr", tag("th", name, scope="row"), *(tag("td", cell) for cell in cells))
        for name, *cells in rows
    ]
    return tag("table", *head, *body)


def card(title: str, *children: object) -> Html:
    """Return a titled section."""
    return tag("section", tag("h2", title), *children, class_="card")


def page(title: str, subtitle: str, *children: object, lead: object = "") -> str:
    """Return a whole document. `lead` stands above its title."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("title", title),
        tag("style", Html(files("segcrf.render").joinpath("report.css").read_text("utf-8"))),
    )
    body = tag(
        "body",
        tag("header", lead, tag("h1", title), tag("p", subtitle)),
        tag("main", *children),
        tag("footer", f"Made with segcrf {__version__}"),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _escaped(value: object) -> str:
    # A file name that is not valid UTF-8 holds surrogates, which no encoder accepts.
    return html.escape(str(value).encode(errors="replace").decode())
