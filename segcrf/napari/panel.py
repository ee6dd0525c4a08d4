"""The plugin's buttons. Each job runs off the main thread, and shows its result as a layer."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, Container, Label, PushButton, create_widget
from napari import Viewer
from napari.layers import Image, Labels, Layer
from napari.qt.threading import create_worker
from napari.utils.notifications import show_error, show_info, show_warning
from qtpy.QtCore import QTimer

import segcrf
from segcrf.napari.marking import Marking, geometry_of, lying_on, pixels_of

_PAUSE_MS = 60  # edits within it share one update


class Panel(Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        self.viewer = napari_viewer
        self.image = create_widget(annotation=Image, name="image", label="Image")
        self.split = CheckBox(value=True, text="Split objects that touch")
        self.status = Label()
        self.marking: Marking | None = None
        self.model: segcrf.Model | None = None
        self.running = 0
        self._results: dict[tuple[Image, str], Layer] = {}
        self._marked: dict[Image, Marking] = {}
        self._shown_hints: dict[str, Any] = {}
        self._pause = QTimer(singleShot=True, interval=_PAUSE_MS, timeout=self._follow_hints)
        jobs = {
            "Mark with strokes, clicks or a box": self._mark,
            "Find the foreground": self._find_foreground,
            "Count objects": self._count,
            "Train on the strokes": self._train,
            "Apply the trained model": self._apply,
            "Denoise": self._denoise,
        }
        self.buttons = {text: PushButton(text=text) for text in jobs}
        for text, job in jobs.items():
            self.buttons[text].clicked.connect(partial(self._press, job))
        buttons = list(self.buttons.values())
        widgets = [self.image, *buttons[:3], self.split, *buttons[3:], self.status]
        super().__init__(widgets=widgets, labels=False)

    def _press(self, job: Callable[[Image], None], _: object = None) -> None:
        try:
            if self.image.value is None:
                raise segcrf.InputError("open an image first")
            job(self.image.value)
        except segcrf.InputError as fault:
            show_error(str(fault))

    def _mark(self, image: Image) -> None:
        self._segmenter = segcrf.Segmenter(pixels_of(image), **geometry_of(image))
        earlier = self._marked.get(image)
        if earlier is None or not all(layer in self.viewer.layers for layer in earlier.layers):
            self._marked[image] = Marking(self.viewer, image, self._pause.start)
        self.marking, self._shown_hints = self._marked[image], {}
        self.viewer.layers.selection.active = self.marking.strokes
        self._pause.start()

    def _follow_hints(self) -> None:
        assert self.marking is not None
        image, hints, shown = self.marking.image, self.marking.hints(), self._shown_hints
        if hints.keys() == shown.keys() and all(np.array_equal(hints[n], shown[n]) for n in hints):
            return
        self._shown_hints = hints

        def show(result: segcrf.Segmentation) -> None:
            if hints is self._shown_hints:  # an older answer never replaces a newer one
                self._show_result(image, result)

        if hints:
            self._run(partial(self._segmenter.update, **hints), show)
        elif (image, "labels") in self._results:
            self._show(image, "labels", np.zeros_like(self.marking.strokes.data))

    def _find_foreground(self, image: Image) -> None:
        self._segment(image, find="foreground")

    def _apply(self, image: Image) -> None:
        if self.model is None:
            raise segcrf.InputError("there is no model yet: train on the strokes of an image")
        self._segment(image, model=self.model)

    def _segment(self, image: Image, **keywords: Any) -> None:
        keywords |= geometry_of(image)
        show = partial(self._show_result, image)
        self._run(lambda: segcrf.segment(pixels_of(image), **keywords), show)

    def _count(self, image: Image) -> None:
        layer = self._results.get((image, "labels"))
        if layer is None or layer not in self.viewer.layers:
            raise segcrf.InputError(f"{image.name} has no labels: mark it or find its foreground")
        labels = np.array(layer.data)  # with any retouching
        keywords = {"split": self.split.value, **geometry_of(image)}

        def show(things: segcrf.Objects) -> None:
            table = {"index": things.table["label"], **things.table}
            self._show(image, "objects", things.labels).features = table
            show_info(f"Objects in {image.name}: {len(things):,}")

        self._run(lambda: segcrf.objects(labels, pixels_of(image), **keywords), show)

    def _train(self, image: Image) -> None:
        if image not in self._marked:
            raise segcrf.InputError(f"{image.name} has no strokes: mark it first")
        strokes = np.array(self._marked[image].strokes.data)
        keywords = {"ignore": 0, **geometry_of(image)}

        def keep(model: segcrf.Model) -> None:
            self.model = model
            show_info(f"Learnt {len(model.class_ids)} classes. Choose an image and apply them.")

        self._run(lambda: segcrf.train([pixels_of(image)], [strokes], **keywords), keep)

    def _denoise(self, image: Image) -> None:
        def show(result: segcrf.Denoised) -> None:
            looks = {name: getattr(image, name) for name in ("rgb", "colormap", "contrast_limits")}
            self.viewer.add_image(result.image, **looks, **lying_on(image, "denoised"))

        self._run(lambda: segcrf.denoise(pixels_of(image), **geometry_of(image)), show)

    def _show_result(self, image: Image, result: segcrf.Segmentation) -> None:
        """The ground becomes 0, which napari leaves clear. Of strokes 1 and 2, it is 2."""
        ground = result.background or (2 if result.class_ids == (1, 2) else 0)
        self._show(image, "labels", np.where(result.labels == ground, 0, result.labels))

    def _show(self, image: Image, name: str, labels: np.ndarray) -> Labels:
        """Put labels in their layer just above the image, and leave the user's tool in hand."""
        layers, layer = self.viewer.layers, self._results.get((image, name))
        if layer is not None and layer in layers:
            layer.data = np.array(labels)
            return layer
        layer = Labels(np.array(labels), opacity=0.4, **lying_on(image, name))
        active, under = layers.selection.active, self._results.get((image, "labels"), image)
        layers.insert(layers.index(under) + 1 if under in layers else len(layers), layer)
        layers.selection.active, self._results[image, name] = active, layer
        return layer

    def _run(self, job: Callable[[], Any], show: Callable[[Any], None]) -> None:
        def unless_cancelled() -> Any:
            try:
                return job()
            except CancelledError:
                return None

        def count(change: int) -> None:
            self.running += change
            self.status.value = "Working…" if self.running else ""

        worker = create_worker(unless_cancelled, _ignore_errors=True, _start_thread=False)
        worker.returned.connect(lambda result: None if result is None else show(result))
        worker.warned.connect(lambda warning: show_warning(str(warning[0])))
        worker.errored.connect(lambda fault: show_error(str(fault)))
        worker.finished.connect(partial(count, -1))
        count(1)
        worker.start()
