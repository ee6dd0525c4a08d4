"""What an image starts with: the command's options, or scribbles from before hints files."""

import os
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from segcrf.base.errors import InputError
from segcrf.editor.edits import PLAIN_KEY, used_classes
from segcrf.editor.journal import Journal, keyed
from segcrf.editor.project import numbered_class
from segcrf.io.annotations.hints_file import LARGEST_ID, OFF, Box, LabelClass, Layer
from segcrf.io.annotations.hints_folder import back_up, hints_stem
from segcrf.io.annotations.scribbles import Scribbles, read_scribbles
from segcrf.io.folders import Companions
from segcrf.io.image_file import ImageFile, grid_shape, placement_of
from segcrf.io.palette import Color
from segcrf.tasks.annotating.marks import marked_runs

if TYPE_CHECKING:
    from segcrf.io.annotations.imported import Annotations


@dataclass(frozen=True)
class Options:
    """The command's options. `settings` has only those that were given."""

    box: Box | None = None
    scribbles: Companions | None = None
    masks: Companions | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    reading: Mapping[str, Any] = field(default_factory=dict)
    annotations: "Annotations | None" = None
    snap: bool = False

    @property
    def files(self) -> list[Path]:
        """The inputs besides the images, which nothing may replace."""
        sources = self.scribbles, self.masks, self.annotations
        return [file for each in sources if each for file in each.files]

    def is_annotated(self, image: Path) -> bool:
        return self.annotations is not None and self.annotations.has(image)


def begin(
    journal: Journal, path: Path, image: ImageFile, options: Options, is_alone: bool
) -> tuple[str, list[LabelClass]]:
    """Give an image its first hints. Return a notice for the user, and the classes of the hints.

    The same options as last time resume the saved work, so that the same command can be
    run again. Others replace it, and it is backed up.
    """
    is_new, settled = not journal.file.exists, journal.hints.set_to(**options.settings)
    journal.hints = replace(settled, past=()) if is_new else settled
    colors: dict[int, Color] = {}
    if options.annotations and (is_alone or options.is_annotated(path)):
        drawn = options.annotations.of(path).layers(
            grid_shape(image), placement_of(image), options.snap
        )
        layers = keyed(replace(each, class_id=each.object_class) for each in drawn)
        notice, source = "", repr(drawn)
    else:
        layer, colors, notice = _scribbled_layer(journal, path, image, options, is_alone)
        layers = {} if layer == Layer() else {PLAIN_KEY: layer}
        source = repr((layer.box, layer.scribbles))
    checksum = f"{zlib.crc32(source.encode()):08x}"
    if not layers or checksum == journal.header.started_from:
        return notice, []
    if journal.hints.layers:
        backup = back_up(journal.file.path)
        notice = f"Undo returns to your earlier hints. A copy is kept in {backup}"
    begun = journal.hints.changed(layers, settled.settings)
    journal.hints = replace(begun, past=()) if is_new else begun
    journal.header = replace(journal.header, started_from=checksum)
    ids = used_classes(layers, journal.header.shape)
    return notice, [numbered_class(id_, colors) for id_ in ids]


def _scribbled_layer(
    journal: Journal, path: Path, image: ImageFile, options: Options, is_alone: bool
) -> tuple[Layer, dict[int, Color], str]:
    """Return the `_first_layer` of the options or of an earlier save, and a notice."""
    scribbles = _paired(options.scribbles, path, is_alone)
    layer, colors = _first_layer(image, options.box, scribbles)
    earlier = journal.file.path.with_name(f"{hints_stem(journal.file.path)}.scribbles.png")
    is_other = os.path.exists(earlier) and not (scribbles and earlier.samefile(scribbles))
    if is_other and not journal.file.exists:
        if layer == Layer():
            with suppress(InputError):  # they may be those of another image with this name
                layer, colors = _first_layer(image, None, earlier)
        if scribbles or not layer.scribbles:
            notice = f"{earlier.name} was not opened. A copy is kept in {back_up(earlier)}"
            return layer, colors, notice
    return layer, colors, ""


def _paired(scribbles: Companions | None, path: Path, is_alone: bool) -> Path | None:
    try:
        return None if scribbles is None else scribbles.of(path)
    except InputError:
        if is_alone:
            raise
        return None  # not every image of a folder needs any


def _first_layer(
    image: ImageFile, box: Box | None, scribbles: Path | None
) -> tuple[Layer, dict[int, Color]]:
    """Return a layer, and the colours of its scribbles if they are classes."""
    if scribbles is None:
        return Layer(box=box), {}
    strokes = read_scribbles(scribbles, image, beside_box=box is not None)
    if box is not None:
        strokes = _with_their_classes(strokes, read_scribbles(scribbles, image))
    runs = marked_runs(strokes.ids)
    least, most = runs[:, 2].min(), runs[:, 2].max()
    if least < 0 or most > LARGEST_ID:
        raise InputError(
            f"the scribbles have ids from {least} to {most}, and paint takes 1 to "
            f"{LARGEST_ID:,}: renumber them"
        )
    layer = Layer(box=box, scribbles=tuple(map(tuple, runs.tolist())))
    return layer, {} if box else strokes.colors


def _with_their_classes(sides: Scribbles, classes: Scribbles) -> Scribbles:
    """Keep the classes of scribbles beside a box, where they agree on what is off the object."""
    is_richer = classes.ids.max() > OFF and np.array_equal(np.minimum(classes.ids, OFF), sides.ids)
    return classes if is_richer else sides
