"""``segcrf paint``."""

import os
import shlex
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from segcrf.base.errors import require_extra
from segcrf.cli import terminal
from segcrf.cli.options import DEFAULT_OUT, Out, Reading, amount_option, as_usage_errors, box_option
from segcrf.io.folders import Companions
from segcrf.io.outputs import drafting

if TYPE_CHECKING:
    from segcrf.editor.app import Saved
    from segcrf.editor.session import Answer, Session

_SAVING = threading.Lock()


def paint(
    image: Annotated[Path, Argument(metavar="IMAGE", help="A 2-D image.", show_default=False)],
    *,
    scribbles: Annotated[
        Path | None, Option(metavar="FILE", help="Start from these strokes.")
    ] = None,
    box: Annotated[Any, box_option("Start from this box.")] = None,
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
    require_extra("paint", "paint", "flask")
    from segcrf.base.checks import one_of
    from segcrf.batch.whole import open_input
    from segcrf.editor import saving
    from segcrf.editor.app import Saved
    from segcrf.editor.hints import Hints, Sketch
    from segcrf.editor.session import Session
    from segcrf.io.scribbles import read_scribbles
    from segcrf.solvers.solve import GRID_SOLVERS

    with as_usage_errors():
        one_of(solver, "solver", GRID_SOLVERS)
    scribbles = _paired(image, scribbles, "scribbles")
    reading = replace(reading, mask=_paired(image, reading.mask, "mask"))
    image, folder = image.absolute(), out.absolute()
    file, opened, colors = open_input(image, **vars(reading)), None, {}
    if scribbles is not None:
        strokes = read_scribbles(scribbles, file, beside_box=box is not None)
        opened, colors = strokes.ids, strokes.colors
    session = Session(image.name, file, Hints(Sketch(opened, box=box), solver, smoothness), colors)

    def save(answer: "Answer") -> Saved:
        with _SAVING:
            protected = filter(None, (scribbles, reading.mask))
            files = saving.save(session, answer, image, folder, protected)
        hints, marks = answer.hints, None if answer.scribbles is None else files[-1]
        solving = {"solver": hints.solver, "smoothness": hints.smoothness}
        options = {"box": hints.sketch.box, "scribbles": marks, **solving}
        arguments = [str(image), *_as_arguments(options, reading), "--out", str(folder)]
        command, reopen = (
            shlex.join(["segcrf", verb, *arguments]) for verb in ("segment", "paint")
        )
        for line in (*(f"wrote {file}" for file in files), f"the same labels: {command}"):
            terminal.say(line)
        return Saved([str(file) for file in files], command, reopen)

    _serve(session, save, out, port, not no_browser)


def _paired(image: Path, argument: Path | None, role: str) -> Path | None:
    return None if argument is None else Companions(argument, role).of(image).absolute()


def _as_arguments(options: dict[str, Any], reading: Reading) -> list[str]:
    """Return the arguments that give the `options` that aren't None, and `reading`."""
    given = {name: value for name, value in options.items() if value is not None}
    given |= dict(vars(reading).items() - vars(Reading()).items())
    arguments = []
    for name, value in given.items():
        text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        arguments += [terminal.flag(name), text]
    return arguments


def _serve(
    session: "Session",
    save: Callable[["Answer"], "Saved"],
    out: Path,
    port: int,
    opens_browser: bool,
) -> None:
    """Run the editor until Ctrl-C, then end the process."""
    import webbrowser

    from segcrf.editor.app import create_app, listening_server

    with drafting(out):
        pass  # a folder that can't be written is better found now than after an hour's painting
    server = listening_server(create_app(session, save), port)
    address = f"http://{server.host}:{server.port}/"
    with terminal.announcing_compilation():
        threading.Thread(target=session.warm_up, daemon=True).start()
        terminal.say(f"Painting {session.name} at {address}")
        terminal.note(f"Save in the page writes to {out}. Ctrl-C here stops the editor.")
        if opens_browser:  # on a thread, since the call waits for some browsers to close
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
    with _SAVING:
        os._exit(0)  # a normal exit would wait for a segmentation that nobody will see
