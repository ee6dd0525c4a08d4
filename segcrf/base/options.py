"""Declaring a keyword once: as a field of a request, from which the command makes its option.

``--help`` imports the files that use this, so they import NumPy only where they check a value.
"""

from dataclasses import field, fields, is_dataclass
from typing import Any


def option(help: str, default: Any = None, *, metavar: str | None = None) -> Any:
    """Return a field that is also an option of the command, with the field's name and type."""
    return field(default=default, metadata={"help": help, "metavar": metavar})


def keywords_of(*groups: Any) -> dict[str, Any]:
    """Return the options of some requests by keyword, with those of the requests inside them."""
    keywords = {}
    for group in filter(is_dataclass, groups):
        for each in fields(group):
            value = getattr(group, each.name)
            keywords |= {each.name: value} if "help" in each.metadata else keywords_of(value)
    return keywords
