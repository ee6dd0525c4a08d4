"""The one error and the one warning that segcrf gives for its input."""

import sys
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

_PACKAGE = str(Path(__file__).parent.parent)
_MARK = "\0"  # no file's name holds it, so users' text is never taken for a keyword


def keyword(name: str, value: object = ...) -> str:
    """Name an argument, with or without a value, in the text of an error or a warning.

    Python callers read ``kind="labels"``, and users of the command ``--kind labels``.
    """
    shown = f'"{value}"' if isinstance(value, str) else value
    return _MARK + (name if value is ... else f"{name}={shown}") + _MARK


class Message(str):
    """Text as Python callers read it, which knows where it names a `keyword`."""

    marked: str

    def __new__(cls, text: str) -> "Message":
        message = super().__new__(cls, text.replace(_MARK, ""))
        message.marked = getattr(text, "marked", text)
        return message

    def spelled(self, spell: Callable[[str, str], str]) -> str:
        """Return the text with ``spell(name, value)`` for each keyword. The value may be empty."""
        parts = self.marked.split(_MARK)
        parts[1::2] = (spell(*part.partition("=")[::2]) for part in parts[1::2])
        return "".join(parts)


class InputError(ValueError):
    """An argument or a file can't be used. The message says what came and what to do."""

    def __init__(self, text: str = "") -> None:
        self._message = Message(text)
        super().__init__(str(self._message))


class SegcrfWarning(UserWarning):
    """There is a result, but it may not be what the caller meant."""

    def __init__(self, text: str = "") -> None:
        self._message = Message(text)
        super().__init__(str(self._message))


class MissingExtraError(InputError, ModuleNotFoundError):
    """An optional dependency is not installed."""


def message_of(fault: Exception | str) -> Message:
    """Return the text of any error or warning."""
    return getattr(fault, "_message", None) or Message(str(fault))


def about(subject: object, error: InputError) -> InputError:
    """Return `error` with its `subject`, such as a file, in front."""
    return InputError(f"{subject}: {message_of(error).marked}")


def warn(message: str) -> None:
    """Give a `SegcrfWarning` that points at the first caller outside the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(SegcrfWarning(message), stacklevel=level)


def require_extra(extra: str, needed_by: str, *modules: str) -> None:
    """Say how to install an extra unless all its `modules` are there. Imports none of them."""
    if not all(map(find_spec, modules)):
        raise MissingExtraError(
            f'{needed_by} needs the {extra} extra: run pip install "segcrf[{extra}]"'
        )
