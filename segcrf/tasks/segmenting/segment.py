"""Segmenting an image, with no hints or from a box, clicks, scribbles or a model."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis
from segcrf.costs.appearance.model import Model
from segcrf.io.outputs.atomic import PathLike
from segcrf.problem.result import Segmentation
from segcrf.problem.solving import SolverChoice
from segcrf.problem.strategy import IN_MEMORY
from segcrf.tasks.segmenting.answer import run_segment
from segcrf.tasks.segmenting.request import Find, Polarity, SegmentRequest, Subject


def segment(
    image: ArrayLike,
    *,
    find: Find | None = None,
    subject: Subject | None = None,
    polarity: Polarity | None = None,
    object_size: float | None = None,
    keep_borders: bool = False,
    keep_hot_pixels: bool = False,
    classes: int | None = None,
    box: Sequence[float] | None = None,
    points: ArrayLike | None = None,
    scribbles: ArrayLike | None = None,
    network: bool | PathLike | None = None,
    model: Model | None = None,
    adapt: bool | None = None,
    smoothness: float | None = None,
    solver: str = "graphcut",
    certify: bool = False,
    max_iter: int | None = None,
    time_limit: float | None = None,
    maxflow: str | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    channels: Sequence[int] | None = None,
    seed: int = 0,
) -> Segmentation:
    """Give each pixel of an image a class, by minimising the energy of a CRF.

    To clean up the scores of another classifier, use `refine` instead.

    Parameters
    ----------
    image : array_like
        A 1-D to 3-D image of any real dtype, with or without channels.
    find : {"foreground", "tones", "regions", "main", "object", "alike"}, optional
        What to find with no hints: ink, cells or a product, labelled 1 on a ground of 0; a few flat
        tones; or a photo's regions. By default the way is chosen from the image. Then, or with
        `classes`, the labels are 1..K whichever it is. With hints: only the marked object, or
        everything that looks like it. With `network`: a photo's main object, labelled 1 on 0,
        which any hints then correct.
    subject : {"ink", "blobs", "product"}, optional
        What the foreground is. This and the next two are guessed unless given.
    polarity : {"light", "dark", "both"}, optional
        How the foreground differs from the ground.
    object_size : float, optional
        The width of a typical object or stroke of the foreground, in pixels.
    keep_borders : bool
        Seek the foreground in flat frames, in scale bars and beyond a field stop too.
    keep_hot_pixels : bool
        Take lone, very bright or dark pixels for real. Else they get their neighbours' median.
    classes : int, optional
        How many classes to find with no hints. They are labelled 1..K, dark to light. By default
        their number is chosen from the image.
    box : (left, top, right, bottom), optional
        A box round one object, which is labelled 1 and the rest 0. Right and bottom are exclusive.
        In a volume it is ``(x0, y0, z0, x1, y1, z1)``.
    points : sequence of (x, y, id), optional
        Clicks, in the order made: id 1 on one object and 2 off it. Labels are as for a box, with
        which they combine. In a volume they are ``(x, y, z, id)``.
    scribbles : array_like of int, optional
        A class id at the marked pixels and 0 elsewhere; the result keeps the ids. Beside a box or
        points, 1 marks the object and 2 the background. Beside a model, they correct its classes.
    network : bool, str or path, optional
        Add the pretrained SAM 2 and DINOv2 to the energy of a picture: True for SAM 2.1 tiny, or a
        name on the Hugging Face hub, or a folder. With no hints they find the main object. They
        need the extra ``network``, and are fetched on first use.
    model : Model, optional
        Classes from `train` or from another result.
    adapt : bool, optional
        Whether `model` adapts to an image of another exposure or bit depth, as it does by default.
        False takes the values as they are.
    smoothness : float, optional
        The cost of a boundary between two like pixels. By default it is chosen from the data.
    solver, certify, max_iter, time_limit, maxflow
        As in `solve`, for the energy ``result.crf``. With two classes, `certify` gives the optimum
        at any size.
    mask : array_like of bool, optional
        False at pixels that must influence nothing. They are labelled 0.
    spacing : sequence of float, optional
        The pixel size along each axis.
    channel_axis : int, None or "auto"
        The axis of the channels. "auto" takes a last axis of length 1 to 4, beyond 2-D.
    channels : sequence of int, optional
        The only channels to look at, numbered from 0.
    seed : int
        Chooses the pixels that colours are learnt from.

    Returns
    -------
    Segmentation

    Examples
    --------
    >>> segment([[9, 8, 1, 2], [8, 9, 2, 1]], classes=2).labels.tolist()
    [[2, 2, 1, 1], [2, 2, 1, 1]]
    """
    choice = SolverChoice(solver, certify, max_iter, time_limit, maxflow)
    request = SegmentRequest(
        find=find,
        subject=subject,
        polarity=polarity,
        object_size=object_size,
        keep_borders=keep_borders,
        keep_hot_pixels=keep_hot_pixels,
        channels=channels,
        classes=classes,
        box=box,
        points=points,
        scribbles=scribbles,
        network=network,
        model=model,
        adapt=adapt,
        smoothness=smoothness,
        seed=seed,
        solving=choice,
    )
    source = IN_MEMORY.open(image, channel_axis=channel_axis, spacing=spacing, mask=mask)
    return run_segment(request, source, IN_MEMORY)
