"""``segcrf paint``."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from segcrf.base.errors import InputError
from segcrf.cli.options import DEFAULT_OUT, Out, Reading, amount_option, parse_box


def paint(
    image: Annotated[Path, Argument(metavar="IMAGE", help="A 2-D image.", show_default=False)],
    *,
    scribbles: Annotated[
        Path | None, Option(metavar="FILE", help="Start from these strokes.")
    ] = None,
    box: Annotated[str | None, Option(metavar="X0,Y0,X1,Y1", help="Start from this box.")] = None,
    smoothness: Annotated[float | None, amount_option("Start with this smoothness.")] = None,
    solver: Annotated[str, Option(metavar="NAME", help="Start with this solver.")] = "graphcut",
    reading: Reading,
    out: Out = DEFAULT_OUT,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The local port; 0 takes any free one.")
    ] = 0,
    no_browser: Annotated[
        bool, Option("--no-browser", help="Print the address without opening it.")
    ] = False,
) -> None:
    """Paint a box or strokes in the browser, and watch the result.

    Save writes STEM.labels.png, STEM.overlay.png, STEM.cutout.png and STEM.scribbles.png, and
    shows the segment command that gives the same labels. Ctrl-C stops the editor.
    """
    corners = None if box is None else parse_box(box)
    if find_spec("flask") is None:
        raise InputError('paint needs the paint extra: run pip install "segcrf[paint]"')
    from segcrf.cli.jobs.paint import Sources, open_session, serve

    sources = Sources.of(image, scribbles, reading)
    serve(open_session(sources, corners, solver, smoothness), sources, out, port, not no_browser)
