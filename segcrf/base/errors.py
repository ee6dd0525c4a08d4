"""The one error and the one warning that segcrf gives for its input."""

import sys
import warnings
from pathlib import Path

_PACKAGE = str(Path(__file__).parent.parent)


class InputError(ValueError):
    """An argument or a file can't be used. The message says what came and what to do."""


class SegcrfWarning(UserWarning):
    """There is a result, but it may not be what the caller meant."""


def warn(message: str) -> None:
    """Give a `SegcrfWarning` that points at the first caller outside the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SegcrfWarning, stacklevel=level)
