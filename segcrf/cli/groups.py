"""Making a command's options from the fields of requests, and the requests from what was typed.

A command's parameter is an argument, an `option`, or a dataclass. The fields of a dataclass are
options or dataclasses in turn. An option whose type is a dataclass switches that one's options on.
"""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import MISSING, Field, fields, is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, TypeAlias, Union, get_args, get_origin

from typer import Option

from segcrf.cli.options import as_usage_errors, usage_error
from segcrf.cli.parsers import LOADERS, PAIRED, PARSERS
from segcrf.cli.terminal import flag

# A command's parameter `typed` gets the options that differ from their defaults, by keyword.
Typed: TypeAlias = Mapping[str, Any]


class Without(NamedTuple):
    """In ``Annotated[Request, Without(names)]``, the fields that a command doesn't offer."""

    names: Sequence[str]


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return a function with all the options of `command` as flat parameters, for typer."""
    parameters = inspect.signature(command).parameters
    groups, own = {}, []
    flat: list[inspect.Parameter] = []
    for name, parameter in parameters.items():
        kind, hidden = parameter.annotation, Without(()).names
        if get_origin(kind) is Annotated and isinstance(marker := get_args(kind)[1], Without):
            kind, hidden = get_args(kind)[0], marker.names
        if is_dataclass(kind):
            groups[name] = kind
            flat += _parameters(kind, hidden)
        elif isinstance(parameter.default, Field):
            flat.append(_parameter(name, kind, parameter.default))
            own.append(name)
        elif name != "typed":
            flat.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
    defaults = {each.name: each.default for each in flat if each.default is not each.empty}

    @functools.wraps(command)
    def flat_command(**values: Any) -> None:
        typed = {name: values[name] for name in defaults if values[name] != defaults[name]}
        loaded = {n: load(typed[n]) for n, load in LOADERS.items() if n in typed and n not in own}
        with as_usage_errors():
            values |= {name: _built(group, typed | loaded) for name, group in groups.items()}
        values["typed"] = typed
        command(**{name: values[name] for name in parameters})

    flat_command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    flat_command.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return flat_command


def _parameters(group: Any, hidden: Sequence[str] = ()) -> Iterator[inspect.Parameter]:
    for field in (field for field in fields(group) if field.name not in hidden):
        is_group = is_dataclass(kind := _not_none(field.type))
        if field.metadata:
            yield _parameter(field.name, bool if is_group else field.type, field)
        if is_group:
            yield from _parameters(kind, hidden)


def _parameter(name: str, kind: Any, field: Field) -> inspect.Parameter:
    help, metavar, default = field.metadata["help"], field.metadata["metavar"], field.default
    is_switch = _not_none(kind) is bool
    names, parser = flag(name), None if is_switch else PARSERS.get(name)
    if name in PAIRED:
        help, metavar = f"{help} A folder is paired by name.", "FILE_OR_FOLDER"
    if parser:  # typer would take a tuple for several arguments
        kind = list[Any] | None if name == "points" else Any
    elif get_origin(_not_none(kind)) is Sequence:
        kind = list[get_args(_not_none(kind))[0]] | None  # type: ignore[misc]
    elif kind is bool and not default:
        default = False
    elif is_switch:
        names += f"/{flag(f'no_{name}')}"
    elif _not_none(kind) is float:
        metavar = metavar or "NUMBER"
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if default is MISSING else default,
        annotation=Annotated[kind, Option(names, help=help, metavar=metavar, parser=parser)],
    )


def _built(group: Any, typed: Typed) -> Any:
    values: dict[str, Any] = {}
    for field in fields(group):
        if not is_dataclass(kind := _not_none(field.type)) or field.name in PARSERS:
            values |= {field.name: typed[field.name]} if field.name in typed else {}
        elif not field.metadata or field.name in typed:
            values[field.name] = _built(kind, typed)
        elif given := [each.name for each in _parameters(kind) if each.name in typed]:
            raise usage_error(f"{flag(given[0])} needs {flag(field.name)}")
    return group(**values)


def _not_none(kind: Any) -> Any:
    """Return X for ``X | None``."""
    others = [each for each in get_args(kind) if each is not NoneType]
    return others[0] if get_origin(kind) in (Union, UnionType) and len(others) == 1 else kind
