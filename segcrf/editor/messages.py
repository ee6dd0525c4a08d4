"""What the page is told, in the forms that its scripts read."""

from typing import Any

import numpy as np

from segcrf.editor.hints import Hints
from segcrf.editor.session import Answer, Session
from segcrf.render.regions import runs
from segcrf.render.wording import energy_text, gap_text, seconds_text, size_text
from segcrf.solvers.solve import GRID_SOLVERS


def setup_message(session: Session) -> dict[str, Any]:
    """Return all that a page needs when it loads."""
    return {
        "session": session.journal.name,
        "name": session.name,
        "height": session.shape[0],
        "width": session.shape[1],
        "size": size_text(session.shape),
        "solvers": GRID_SOLVERS,
        "colors": session.colors,
        "openedIds": session.opened_ids,
        "hints": hints_message(session.journal.hints),
    }


def hints_message(hints: Hints) -> dict[str, Any]:
    """Return what the page draws over the labels, and the state of its controls."""
    return {
        "strokes": [stroke._asdict() for stroke in hints.sketch.strokes],
        "box": hints.sketch.box,
        "showsOpened": hints.sketch.opened is not None,
        "solver": hints.solver,
        "smoothness": hints.smoothness,
        "canUndo": bool(hints.past),
        "canRedo": bool(hints.future),
    }


def facts_message(answer: Answer) -> dict[str, Any]:
    """Return the figures of an answer."""
    notes = {"advice": answer.advice, "warning": answer.warning}
    if (result := answer.result) is None:
        return notes
    return notes | {
        "beforeEnergy": energy_text(result.before_energy),
        "energy": energy_text(result.energy),
        "status": gap_text(result.status, result.relative_gap) or result.status,
        "time": seconds_text(answer.seconds),
        "smoothness": result.smoothness,
    }


def labels_message(labels: np.ndarray) -> bytes:
    """Return an (end, label) pair of 32-bit integers for each run of equal labels.

    That is far quicker to make and to read than a PNG, and about as small.
    """
    values, lengths = runs(labels)
    return np.stack([np.cumsum(lengths), values], axis=-1).astype("<u4").tobytes()
