"""The option --network, which stands alone or takes a model's name or folder."""

import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from typer import Option

from segcrf.cli.options import usage_error
from segcrf.io.folders import find_files

_ALONE = "default"


def _network(text: str) -> bool | str | Path:
    """A folder is a path, so that --skip-existing goes by what it holds."""
    if not text:
        raise usage_error("the name is empty: give a model's name or folder, or nothing")
    return text == _ALONE or (Path(text).absolute() if Path(text).is_dir() else text)


Network: TypeAlias = Annotated[
    Any,
    Option(
        metavar="[NAME]",
        parser=_network,
        help="With hints: add SAM 2.1 tiny, or the SAM 2 of this name or folder.",
    ),
]


def with_network_named(arguments: Sequence[str]) -> list[str]:
    """Give a --network that stands alone its value, since typer has no optional values."""

    def is_model(word: str) -> bool:
        if word.startswith("-"):
            return False
        is_image = word and any(map(os.path.isfile, find_files([word])))
        return not is_image or os.path.exists(os.path.join(word, "config.json"))

    return [
        f"--network={_ALONE}" if word == "--network" and not is_model(following) else word
        for word, following in pairwise([*arguments, "--"])
    ]
