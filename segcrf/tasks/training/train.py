"""Learning a grid CRF from labelled images."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis
from segcrf.base.errors import InputError
from segcrf.costs.appearance.model import Model
from segcrf.tasks.training.examples import checked_examples
from segcrf.tasks.training.fitting import fit_model
from segcrf.tasks.training.request import TrainRequest
from segcrf.tasks.training.strokes import without_fill


def train(
    images: ArrayLike | Iterable[ArrayLike],
    labels: ArrayLike | Iterable[ArrayLike],
    *,
    ignore: ArrayLike | None = None,
    class_names: Mapping[int, str] | None = None,
    smoothness: float | None = None,
    network: bool = False,
    mask: ArrayLike | Iterable[ArrayLike | None] | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    seed: int = 0,
) -> Model:
    """Learn what classes look like, and how much to smooth them, for ``segment(model=...)``.

    The unary costs are a softmax over colour and texture at several scales. The pairwise strengths
    are those that give the best mean IoU on labelled pixels that were held out.

    Parameters
    ----------
    images : list of array_like, or one array
        1-D to 3-D images of any sizes, with the same channels and units. One array is one image,
        except that a grey stack ``(n, height, width)`` is n images unless `channel_axis` is None.
    labels : list of array_like of int, or one array
        The class of each pixel, in the shape of each image's grid. The masked pixels of a masked
        array are not labelled.
    ignore : int or sequence of int, optional
        Values of `labels` that mean "not labelled": 0 for strokes. Every other value is a class.
        By default all are, unless the labels are plainly strokes; an empty list rules that out.
    class_names : mapping, optional
        Names by the values of `labels`, for the tables and legends of the model's results.
    smoothness : float, optional
        The strength of contrast-sensitive smoothing, in place of the learnt strengths.
    network : bool
        Add the features of a pretrained DINOv2, which tell a car from a building. It takes
        pictures, is fetched on first use, and needs the extra ``network`` where the model is used.
    mask : list of array_like of bool, or one array, optional
        False at the pixels of each image that must influence nothing.
    spacing : sequence of float, optional
        The pixel size along each axis, for all images. Give `segment` the spacing too.
    channel_axis : int, None or "auto"
        The axis of each image's channels. "auto" takes a last axis of length 1 to 4, beyond 2-D.
    seed : int
        Seeds the choice of pixels and the starting weights.

    Returns
    -------
    Model
        Its `class_ids` are the values of `labels`.
    """
    request = TrainRequest(ignore=ignore, smoothness=smoothness, network=network, seed=seed)  # type: ignore[arg-type]
    if not isinstance(names := class_names or {}, Mapping):
        raise InputError(f"class_names must map values of labels to names; got {class_names!r}")
    examples, ids = checked_examples(images, labels, request.ignore, mask, spacing, channel_axis)
    if request.ignore is None:
        examples, ids = without_fill(examples, ids)
    names = {id_: str(names[id_]) for id_ in ids if id_ in names}
    return replace(fit_model(examples, ids, request), class_names=names)
