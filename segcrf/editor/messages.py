"""What the page is told, in the forms that its scripts read."""

from typing import Any

import numpy as np

from segcrf.batch.faults import explain
from segcrf.editor.changes import OFFERED_IDS
from segcrf.editor.folder import Folder
from segcrf.editor.jobs import Progress
from segcrf.editor.session import Answer, Session
from segcrf.imaging.regions import runs
from segcrf.io.palette import label_colors
from segcrf.render.wording import energy_text, gap_text, seconds_text, size_text, status_text
from segcrf.solvers.solve import GRID_SOLVERS
from segcrf.tasks.annotating.marks import layer_runs
from segcrf.tasks.annotating.stacking import Stack, Which


def folder_message(folder: Folder) -> dict[str, Any]:
    """Return what stays the same while the command runs, and the image to begin with."""
    return {
        "names": folder.names,
        "solvers": GRID_SOLVERS,
        "colors": label_colors(OFFERED_IDS, folder.project.colors),
        "image": folder.last_visited,
        "network": bool(folder.options.settings.get("network")),
    }


def setup_message(folder: Folder, number: int, session: Session) -> dict[str, Any]:
    """Return all that a page needs to show an image."""
    return {
        "height": session.shape[0],
        "width": session.shape[1],
        "size": size_text(session.shape),
        "isEncoding": session.is_encoding,
        "hints": hints_message(folder, number, session),
    }


def hints_message(folder: Folder, number: int, session: Session) -> dict[str, Any]:
    """Return what the page draws over the labels, and the state of its controls."""
    hints = session.journal.hints
    layers = [
        {
            "key": key,
            "class": layer.object_class,
            "box": layer.box,
            "clicks": layer.clicks,
            "polygon": layer.polygon,
            "isProposal": layer.is_proposal,
            "hasModel": layer.model is not None,
            "marks": layer_runs(layer, session.shape).ravel().tolist(),
        }
        for key, layer in hints.layers.items()
    ]
    return shared_message(folder) | {
        "image": number,
        "revision": hints.revision,
        "state": session.journal.state,
        "isOnDisk": session.journal.file.exists,
        "layers": layers,
        "solver": hints.settings.solver,
        "smoothness": hints.settings.smoothness,
        "network": bool(hints.settings.network),
        "canUndo": bool(hints.past),
        "canRedo": bool(hints.future),
    }


def shared_message(folder: Folder) -> dict[str, Any]:
    """Return the classes, and why a file could not be written, if one couldn't."""
    faults = [file.fault for file in folder.unsaved() if file.fault]
    return {
        "classes": [vars(each) for each in folder.project.classes],
        "removedClasses": list(folder.project.removed),
        "saveError": explain(faults[0]) if faults else "",
    }


def status_message(
    folder: Folder, number: int, session: Session | None, job: Progress
) -> dict[str, Any]:
    """Return what can change without the page's doing. `session` is None until it is open."""
    return shared_message(folder) | {
        "image": number,
        "revision": session and session.journal.hints.revision,
        "isEncoding": session is not None and session.is_encoding,
        "networkError": "" if session is None else session.network_fault,
        "isCompiling": folder.is_compiling,
        "statesVersion": folder.states_version,
        "job": job_message(job),
    }


def job_message(progress: Progress) -> dict[str, Any]:
    fields = vars(progress).copy()
    return {"isRunning": fields.pop("is_running"), **fields}


def facts_message(answer: Answer) -> dict[str, Any]:
    """Return the figures of an answer."""
    notes = {
        "advice": answer.advice,
        "warning": answer.warning,
        "layers": list(answer.solved),
        "missing": {key: each.missing for key, each in answer.solved.items() if each.missing},
    }
    if answer.stack.is_empty or answer.is_draft:
        return notes | {"isDraft": answer.is_draft}
    figures = answer.stack.figures()
    return notes | {
        "beforeEnergy": energy_text(figures.before_energy),
        "energy": energy_text(figures.energy),
        "status": gap_text(figures.status, figures.relative_gap) or status_text(figures.status),
        "time": seconds_text(answer.seconds),
        "smoothness": figures.smoothness,
    }


def stack_message(stack: Stack, which: Which, with_objects: bool) -> bytes:
    """Return the classes. `with_objects` puts each object's layer in a label's upper 16 bits."""
    if stack.is_empty:
        return b""
    classes, owners = stack.flattened(which)
    return labels_message(owners.astype(np.uint32) << 16 | classes if with_objects else classes)


def labels_message(labels: np.ndarray) -> bytes:
    """Return an (end, label) pair of 32-bit integers for each run of equal labels.

    That is far quicker to make and to read than a PNG, and about as small.
    """
    values, lengths = runs(labels)
    return np.stack([np.cumsum(lengths), values], axis=-1).astype("<u4").tobytes()
