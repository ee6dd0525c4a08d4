"""Learning the classes that are painted on some images, and applying them to the others."""

from dataclasses import replace

from segcrf.base.errors import InputError
from segcrf.batch.faults import explain
from segcrf.editor.edits import Layers, with_layer
from segcrf.editor.folder import Folder
from segcrf.editor.jobs import Progress
from segcrf.editor.saving import writing
from segcrf.io.annotations.hints_file import AppliedModel, Layer
from segcrf.io.identity import digest_of
from segcrf.io.image_file import channels_of
from segcrf.tasks.annotating.layers import missing_hints
from segcrf.tasks.annotating.marks import layer_marks, layer_runs

_FAMILY = "painted-models"


def apply_classes(folder: Folder, progress: Progress) -> str:
    """Train on all strokes of painted classes, corrections too, and put the model in the hints."""
    lessons = {}
    for number, journal in folder.journals():
        _, layer = _painted(journal.hints.layers)
        if len(layer_runs(layer, journal.header.shape)):
            lessons[number] = replace(layer, model=None), journal.header.shape
    if len({label for each in lessons.values() for label in layer_runs(*each)[:, 2]}) < 2:
        return "First paint two or more classes with the brush, with no object selected"
    progress.summary = f"Learning from {_images(len(lessons))}"
    (model, channels), applied = _trained(folder, lessons, progress), 0
    progress.total = len(folder.paths)
    for number, name in enumerate(folder.names):
        progress.written, progress.summary = number, f"Applying to {name}"
        try:
            applied += folder.states[number] != "done" and _apply(folder, number, model, channels)
        except InputError as fault:
            progress.problems.append(f"{name} is left out: {explain(fault)}")
    return (
        f"Learnt {len(model.class_ids)} classes from {_images(len(lessons))}, and applied them to "
        f"{_images(applied)}. Correct those with the brush, and apply again to learn from that. "
        f"The model is {model.file}"
    )


def _trained(
    folder: Folder, lessons: dict[int, tuple[Layer, tuple[int, int]]], progress: Progress
) -> tuple[AppliedModel, int]:
    """Return the model, and how many channels it takes."""
    from segcrf.tasks.training.train import train

    images = [folder.image(number) for number in lessons]
    network = bool(folder.options.settings.get("network"))
    model = train(
        [channels_of(image) for image in images],
        [layer_marks(*each) for each in lessons.values()],
        ignore=0,
        mask=[image.mask for image in images],
        channel_axis=-1,
        network=network,
        class_names={each.id: each.name for each in folder.project.classes},
    )
    # Each has a name of its own, since images that are done go on using an earlier one.
    name = digest_of([network, *((folder.paths[n], each) for n, each in lessons.items())])[:8]
    with writing(folder, progress.problems) as publisher:
        outputs = publisher.outputs()
        model.save(outputs.draft(f"paint.{name}.model", ".npz"))
        (path,) = publisher.publish(outputs, _FAMILY, still_holds=lambda _: True)
    return AppliedModel(path.name, model.class_ids), channels_of(images[0]).shape[-1]


def _apply(folder: Folder, number: int, model: AppliedModel, channels: int) -> bool:
    """Give an image the model, as one step to undo, unless its own strokes label it."""
    session = folder.session(number, keeps=False)
    if (own := channels_of(session.image).shape[-1]) != channels:
        raise InputError(f"the painted images have {channels} channels, and it has {own}")
    with folder.lock:
        folder.catch_up(journal := session.journal)
        hints = journal.hints
        key, layer = _painted(hints.layers)
        if hints.done or not (layer.model or missing_hints(layer, journal.header.shape)):
            return False
        layers = with_layer(hints.layers, key, replace(layer, model=model), session.shape)
        journal.hints = hints.changed(layers, hints.settings)
        folder.save(number, journal)
    return True


def _painted(layers: Layers) -> tuple[str, Layer]:
    painted = ((key, layer) for key, layer in layers.items() if layer.object_class is None)
    return next(painted, ("painted", Layer()))


def _images(count: int) -> str:
    return f"{count:,} image{'s' * (count != 1)}"
