"""Options that several commands share, declared once as the fields of a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass parameter, and give `command` the dataclasses."""
    parameters = inspect.signature(command).parameters.values()
    groups = {each.name: each.annotation for each in parameters if _is_group(each)}

    @functools.wraps(command)
    def flat_command(**options: Any) -> None:
        for name, group in groups.items():
            fields = {field.name: options.pop(field.name) for field in dataclasses.fields(group)}
            options[name] = group(**fields)
        command(**options)

    flat = [part for parameter in parameters for part in _flattened(parameter)]
    flat_command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    flat_command.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return flat_command


def _is_group(parameter: inspect.Parameter) -> bool:
    return dataclasses.is_dataclass(parameter.annotation)


def _flattened(parameter: inspect.Parameter) -> list[inspect.Parameter]:
    is_group = _is_group(parameter)
    parts = inspect.signature(parameter.annotation).parameters.values() if is_group else [parameter]
    return [part.replace(kind=inspect.Parameter.KEYWORD_ONLY) for part in parts]
