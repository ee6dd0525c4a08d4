"""Segmenting one image again and again, as its hints change."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, frozen
from segcrf.base.memo import Memo
from segcrf.base.threads import cancelled_when
from segcrf.problem.in_memory import solve_in_memory
from segcrf.problem.one_cut import LastCut
from segcrf.problem.result import Segmentation, full_mask
from segcrf.problem.solving import request_of
from segcrf.problem.strategy import checked_scene
from segcrf.tasks.segmenting.answer import answer
from segcrf.tasks.segmenting.hints import Marks
from segcrf.tasks.segmenting.request import SegmentRequest


class Segmenter:
    """An image, and whatever can be kept between one set of hints and the next.

    For a single result, use `segment`.

    Parameters
    ----------
    image, mask, spacing, channel_axis
        As in `segment`. The image is copied.
    **options
        Any other keywords of `segment`, such as `network` or `smoothness`. They hold for each
        `update`.

    Attributes
    ----------
    mask : ndarray of bool
        Has the shape of the image's grid, and is False at the pixels that are left out.

    Examples
    --------
    >>> segmenter = Segmenter([[9, 8, 1, 2], [8, 9, 2, 1]])
    >>> segmenter.update(scribbles=[[1, 0, 0, 0], [0, 0, 0, 2]]).labels.tolist()
    [[1, 1, 2, 2], [1, 1, 2, 2]]
    """

    def __init__(
        self,
        image: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
        channel_axis: ChannelAxis = "auto",
        **options: Any,
    ) -> None:
        request_of(SegmentRequest, options)  # finds a wrong option before the first stroke
        scene = checked_scene(image, channel_axis, mask, spacing)
        self.scene = replace(scene, pixels=scene.pixels.copy())
        self.mask = frozen(full_mask(scene.mask, scene.shape))
        self._options, self._memo, self._cut = options, Memo(), LastCut()
        self._turn, self._newest = threading.Lock(), object()

    def update(
        self,
        *,
        box: Sequence[float] | None = None,
        points: ArrayLike | None = None,
        scribbles: ArrayLike | None = None,
        **options: Any,
    ) -> Segmentation:
        """Return what `segment` gives for these hints, and redo only the work that they change.

        Give all the hints so far: earlier calls bear on nothing but the time that this one takes.
        `options` take the place of the segmenter's for this call.

        Raises
        ------
        concurrent.futures.CancelledError
            If another thread calls `update` before this call has ended.
        """
        hints = {"box": box, "points": points, "scribbles": scribbles}
        given = {name: hint for name, hint in hints.items() if hint is not None}
        request = request_of(SegmentRequest, self._options | options | given)
        scene, strokes = self.scene, request.scribbles
        marks = None if strokes is None else Marks.of(strokes, scene.window)
        solve = partial(solve_in_memory, choice=request.solving, last=self._cut)
        self._newest = this_call = object()
        with self._turn, cancelled_when(lambda: self._newest is not this_call), self._memo.active():
            return answer(request, scene, marks, solve).result()
