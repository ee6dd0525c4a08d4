"""Declaring a keyword once: as a field of a request, from which the command makes its option.

``--help`` imports the files that use this, so they import NumPy only where they check a value.
"""

from dataclasses import field
from typing import Any


def option(help: str, default: Any = None, *, metavar: str | None = None) -> Any:
    """Return a field that is also an option of the command, with the field's name and type."""
    return field(default=default, metadata={"help": help, "metavar": metavar})
