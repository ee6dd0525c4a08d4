"""``segcrf paint``."""

import os
import re
import shlex
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from segcrf.base.errors import InputError, require_extra
from segcrf.base.options import option
from segcrf.batch.companions import are_own_hints
from segcrf.batch.faults import explain
from segcrf.batch.options import Importing, Reading
from segcrf.cli import terminal
from segcrf.cli.groups import Without
from segcrf.cli.options import Output, as_usage_errors, require_amount, usage_error
from segcrf.io.folders import Companions, find_files, is_folder, no_image_in
from segcrf.io.outputs.drafts import drafting

if TYPE_CHECKING:
    from segcrf.editor.app import Terminal
    from segcrf.editor.folder import Folder
    from segcrf.io.annotations.imported import Annotations


def paint(
    images: Annotated[
        list[str],
        Argument(
            metavar="IMAGE", help="2-D images: files, folders or patterns.", show_default=False
        ),
    ],
    *,
    scribbles: Path | None = option("Start from these strokes."),
    box: Any = option("Start from this box, on one image.", metavar="L,T,R,B"),
    hints: Path | None = option("Start from COCO, labelme, YOLO, GeoJSON or CSV annotations."),
    importing: Annotated[Importing, Without(["sparse"])],
    smoothness: float | None = option("Start with this smoothness."),
    solver: str | None = option("Start with this solver; by default graphcut.", metavar="NAME"),
    network: Any = option(
        "Add SAM 2.1 tiny, or the SAM 2 of this name or folder.", metavar="[NAME]"
    ),
    reading: Reading,
    output: Annotated[Output, Without(["report", "skip_existing", "json"])],
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The local port; 0 takes any free one.")
    ] = 0,
    no_browser: bool = option("Print the address without opening it.", False),
) -> None:
    """Label images in the browser with clicks, boxes, polygons and strokes.

    Each change is saved at once to STEM.hints.json, which the next run reopens and which segment
    takes as --hints. Export writes label images and one COCO file. Ctrl-C stops the editor.
    """
    require_extra("paint", "paint", "flask")
    from segcrf.base.checks import one_of
    from segcrf.editor.app import Terminal
    from segcrf.editor.folder import Folder
    from segcrf.editor.start import Options
    from segcrf.solvers.solve import GRID_SOLVERS
    from segcrf.tasks.segmenting.network import network_name

    with as_usage_errors():
        one_of(solver or "graphcut", "solver", GRID_SOLVERS)
    require_amount(smoothness, "smoothness")
    if box is not None and len(box) != 4:
        raise usage_error("paint opens 2-D images, so --box takes four numbers")
    paths, out = _found(images), output.out
    if len(paths) > 1 and box is not None:
        raise usage_error("--box takes one image: in a folder, drag each box in the page")
    if hints and (box or scribbles):
        raise usage_error("--hints can't be used with --box or --scribbles")
    if not hints and importing != Importing():
        raise usage_error("--snap and --class-property apply to --hints")
    model = network_name(network)  # which also says if the extra is missing
    settings = {"solver": solver, "smoothness": smoothness, "network": network is True or model}
    options = Options(
        box,
        Companions(scribbles, "scribbles", paths) if scribbles else None,
        Companions(reading.mask, "mask", paths) if reading.mask else None,
        {name: value for name, value in settings.items() if value is not None},
        {name: value for name, value in vars(reading).items() if name != "mask"},
        _annotations(hints, paths, out, importing) if hints else None,
        importing.snap,
    )
    with drafting(out):
        pass  # a folder that can't be written is better found now than after an hour's painting
    folder = Folder(paths, out, options)
    if len(paths) == 1:
        folder.session(0)  # in a folder, an image that can't be opened is only marked

    again = {"out": out, **vars(reading)}
    if len(paths) > 1:  # for the images that have no hints yet; one image's file has its own
        again |= {"scribbles": scribbles, **settings}
    if hints:  # its images have no hints file until they are changed or exported
        again |= {"hints": hints, **vars(importing), "snap": importing.snap or None}
    reopen = shlex.join(["segcrf", "paint", *map(os.path.abspath, images), *_flags(again)])

    def commands(image: Path, hints: Path) -> tuple[str, str]:
        same = ["segcrf", "segment", str(image), *_flags({"hints": hints, "out": out})]
        return shlex.join(same), reopen

    _serve(folder, Terminal(terminal.say, commands), out, port, not no_browser)


def _annotations(source: Path, paths: list[Path], out: Path, importing: Importing) -> "Annotations":
    """Open another tool's annotations. Classes that `out` already has keep their ids."""
    from segcrf.editor.project import SharedProject
    from segcrf.io.annotations.imported import Annotations

    if are_own_hints(source):
        raise usage_error(f"{source} is work of paint: open it by giving its folder as --out")
    known = {each.id: each.name for each in SharedProject(out).classes}
    found = Annotations(source, paths, known, importing.class_property)
    if not any(map(found.has, paths)):
        found.of(paths[0])  # which says why
    return found


def _flags(options: dict[str, Any]) -> Iterator[str]:
    """Spell the options that were given, so that they hold in any working folder."""
    for name, value in options.items():
        flag = terminal.flag(name)
        if value is True:
            yield flag
        elif isinstance(value, Path):
            yield from (flag, os.path.abspath(value))
        elif value != ("auto" if name == "channel_axis" else None):
            parts = value if isinstance(value, tuple) else ["none" if value is None else value]
            yield f"{flag}={','.join(map(str, parts))}"


def _found(arguments: list[str]) -> list[Path]:
    """Return the images, or name an argument that stands for none."""
    paths = find_files(arguments)
    for path in {*map(Path, arguments)} & {*paths}:
        if is_folder(path):
            raise InputError(no_image_in(path))
        if not os.path.lexists(path):
            raise InputError(f"{path}: no such file")
    return sorted(paths, key=_natural_order)


def _natural_order(path: Path) -> list[int | str]:
    """Sort as file managers do, with frame2 before frame10."""
    parts = re.split(r"(\d+)", str(path).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _serve(folder: "Folder", link: "Terminal", out: Path, port: int, opens_browser: bool) -> None:
    """Run the editor until Ctrl-C, then end the process."""
    import webbrowser

    from segcrf.editor.app import create_app
    from segcrf.editor.guards import Keys
    from segcrf.editor.server import listening_server

    keys = Keys()
    server = listening_server(create_app(folder, link, keys), port)
    address = f"http://{server.host}:{server.port}/"
    subject = folder.names[0] if len(folder.names) == 1 else f"{len(folder.names):,} images"
    with terminal.announcing_compilation():
        for work in (folder.survey, folder.warm_up):
            threading.Thread(target=work, daemon=True).start()
        terminal.say(f"Painting {subject} at {address}?token={keys.token}")
        terminal.note(f"Each change is saved at once, in {out}. Ctrl-C here stops the editor.")
        if opens_browser:  # on a thread, since the call waits for some browsers to close
            once = f"{address}?ticket={keys.ticket}"
            threading.Thread(target=webbrowser.open, args=[once], daemon=True).start()
        server.serve_forever()
    with folder.writing, folder.lock:
        faults = [file.fault for file in folder.unsaved(retry=True) if file.fault]
        for fault in faults:
            terminal.error(f"the last changes are lost: {explain(fault)}")
        os._exit(1 if faults else 0)  # a normal exit would wait for work that nobody will see
