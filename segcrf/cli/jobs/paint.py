"""The work of ``segcrf paint``: open the image, serve the editor, and save what it made."""

import os
import shlex
import threading
import webbrowser
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from segcrf.base.checks import one_of
from segcrf.cli import terminal
from segcrf.cli.batch import Item
from segcrf.cli.jobs.inputs import open_input
from segcrf.cli.jobs.results import Drawing
from segcrf.cli.jobs.segment import write_cutout
from segcrf.cli.options import Reading, as_usage_errors
from segcrf.editor.app import Saved, create_app, listening_server
from segcrf.editor.hints import Box, Hints, Sketch
from segcrf.editor.session import Answer, Session
from segcrf.io.folders import Companions
from segcrf.io.images import write_image
from segcrf.io.labels import write_labels
from segcrf.io.layers import is_crisp
from segcrf.io.outputs import Outputs, distinct_stems, drafting
from segcrf.io.scribbles import read_scribbles
from segcrf.solvers.solve import GRID_SOLVERS

_KINDS = ("labels", "overlay", "cutout", "scribbles")


@dataclass(frozen=True)
class Sources:
    """The files that the editor reads, none of which a save may replace."""

    image: Path
    scribbles: Path | None
    reading: Reading

    @classmethod
    def of(cls, image: Path, scribbles: Path | None, reading: Reading) -> "Sources":
        def paired(argument: Path | None, role: str) -> Path | None:
            return None if argument is None else Companions(argument, role).of(image).absolute()

        reading = replace(reading, mask=paired(reading.mask, "mask"))
        return cls(image.absolute(), paired(scribbles, "scribbles"), reading)


def open_session(
    sources: Sources, box: Box | None, solver: str, smoothness: float | None
) -> Session:
    """Read the image and any earlier strokes."""
    with as_usage_errors():
        one_of(solver, "solver", GRID_SOLVERS)
    image = open_input(sources.image, sources.reading, sources.reading.mask)
    opened, colors = None, {}
    if sources.scribbles is not None:
        strokes = read_scribbles(sources.scribbles, image, beside_box=box is not None)
        opened, colors = strokes.ids, strokes.colors
    hints = Hints(Sketch(opened, box=box), solver, smoothness)
    return Session(sources.image.name, image, hints, colors)


def serve(session: Session, sources: Sources, out: Path, port: int, opens_browser: bool) -> None:
    """Run the editor until Ctrl-C, then end the process."""
    with drafting(out):
        pass  # a folder that can't be written is better found now than after an hour's painting
    saver = _Saver(session, sources, out.absolute())
    server = listening_server(create_app(session, saver), port)
    address = f"http://{server.host}:{server.port}/"
    with terminal.announcing_compilation():
        threading.Thread(target=session.warm_up, daemon=True).start()
        terminal.say(f"Painting {session.name} at {address}")
        terminal.note(f"Save in the page writes to {out}. Ctrl-C here stops the editor.")
        if opens_browser:  # on a thread, since the call waits for some browsers to close
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
    with saver.writing:
        os._exit(0)  # a normal exit would wait for a segmentation that nobody will see


def write_scribbles(path: Path, marks: np.ndarray, session: Session) -> None:
    """Write a PNG from which ``--scribbles`` reads exactly these ids."""
    if is_crisp(marks):
        write_labels(path, marks, colors=session.colors)
    else:
        # In 8 bits, hairlines side by side would be taken for the blended edge of a soft brush.
        write_image(path, marks.astype(np.uint16))


@dataclass(frozen=True)
class _Saver:
    session: Session
    sources: Sources
    out: Path
    writing: threading.Lock = field(default_factory=threading.Lock)

    def __call__(self, answer: Answer) -> Saved:
        image = self.sources.image
        others = filter(None, (self.sources.scribbles, self.sources.reading.mask))
        with self.writing, drafting(self.out) as drafts:
            (stem,) = distinct_stems([image], self.out, _KINDS, others)
            item = Item(image, {}, Outputs(self.out, drafts, stem))
            self._write(item, answer)
            files = item.outputs.publish()
        arguments = self._arguments(answer.hints, None if answer.scribbles is None else files[-1])
        command, reopen = (
            shlex.join(["segcrf", verb, *arguments]) for verb in ("segment", "paint")
        )
        for line in (*(f"wrote {file}" for file in files), f"the same labels: {command}"):
            terminal.say(line)
        return Saved([str(file) for file in files], command, reopen)

    def _write(self, item: Item, answer: Answer) -> None:
        image, colors, result = self.session.image, self.session.colors, answer.result
        assert result is not None
        Drawing(item, image.pixels, image, colors).labels(result)
        kept = min(set(result.class_ids) - {0})  # the object of a box, or the first class
        write_cutout(item, image, replace(result, labels=result.labels == kept))
        if answer.scribbles is not None:
            write_scribbles(item.outputs.draft("scribbles", ".png"), answer.scribbles, self.session)

    def _arguments(self, hints: Hints, scribbles: Path | None) -> list[str]:
        """Return the arguments that give `segment` or `paint` these hints, in any folder."""
        box, defaults = hints.sketch.box, vars(Reading())
        options = {
            "box": None if box is None else ",".join(map(str, box)),
            "scribbles": scribbles,
            "solver": hints.solver,
            "smoothness": hints.smoothness,
            **{k: v for k, v in vars(self.sources.reading).items() if v != defaults[k]},
            "out": self.out,
        }
        arguments = [str(self.sources.image)]
        for name, value in options.items():
            if value is not None:
                arguments += [f"--{name.replace('_', '-')}", str(value)]
        return arguments
