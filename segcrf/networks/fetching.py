"""Finding, fetching and loading a pretrained network. Only safetensors are read; no code is run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from segcrf.base.errors import InputError, keyword, require_extra

LIBRARIES = "torch", "transformers"
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"


class Checkpoint(NamedTuple):
    """Weights in a folder or on the Hugging Face hub, and the transformers class that runs them."""

    name: str
    revision: str | None
    architecture: str
    model_types: tuple[str, ...]  # what its config.json may call it

    def renamed(self, name: str) -> "Checkpoint":
        """Return other weights for the same architecture. The pinned revision is not theirs."""
        return self if name == self.name else self._replace(name=name, revision=None)


def require_network() -> None:
    require_extra("network", keyword("network"), *LIBRARIES)


def load_network(checkpoint: Checkpoint) -> Any:
    require_network()
    name = checkpoint.name
    folder = Path(name) if Path(name).exists() else _hub_folder(checkpoint)
    if not all((folder / file).is_file() for file in (_CONFIG, _WEIGHTS)):
        raise InputError(
            f"{keyword('network')} needs a folder with {_CONFIG} and {_WEIGHTS}: {name}"
        )
    import transformers
    from safetensors import SafetensorError

    try:
        _check_type(checkpoint, folder / _CONFIG)
        with _quietly():
            model, report = getattr(transformers, checkpoint.architecture).from_pretrained(
                folder, use_safetensors=True, local_files_only=True, output_loading_info=True
            )
    except (OSError, RuntimeError, SafetensorError) as error:
        raise InputError(f"the network {name} is damaged: {first_line(error)}") from error
    if missing := report["missing_keys"]:  # transformers would fill them with random numbers
        raise InputError(f"the network {name} is damaged: it lacks {len(missing)} of its weights")
    return model.eval()


def _check_type(checkpoint: Checkpoint, config: Path | str) -> None:
    from transformers import PretrainedConfig

    found = PretrainedConfig.get_config_dict(config)[0].get("model_type")
    if found not in checkpoint.model_types:
        raise InputError(
            f"{keyword('network')} must be a model of type {checkpoint.model_types[0]}, but "
            f"{checkpoint.name} is of type {found}"
        )


def _hub_folder(checkpoint: Checkpoint) -> Path:
    """Return the cache's folder of a model. The hub is asked only for what the cache lacks."""
    import huggingface_hub as hub

    name, revision = checkpoint.name, checkpoint.revision
    try:
        cached = [
            hub.try_to_load_from_cache(name, f, revision=revision) for f in (_CONFIG, _WEIGHTS)
        ]
        if all(isinstance(path, str) for path in cached):
            return Path(cached[0]).parent
        weights = hub.get_hf_file_metadata(hub.hf_hub_url(name, _WEIGHTS, revision=revision))
        _check_type(checkpoint, hub.hf_hub_download(name, _CONFIG, revision=revision))
        # With no handler set up, logging prints this at once, for a program as for the command.
        logging.getLogger("segcrf").warning(
            f"Fetching the network {name} ({weights.size / 1e6:,.0f} MB) from Hugging Face into "
            f"{hub.constants.HF_HUB_CACHE}. This happens once."
        )
        return Path(hub.hf_hub_download(name, _WEIGHTS, revision=revision)).parent
    except InputError:
        raise
    except Exception as error:  # the hub's client raises those of whichever HTTP library it uses
        raise InputError(
            f"the network {name} is neither a folder nor in the cache, and can't be fetched "
            f"({first_line(error)}): check the name and the connection, or put its {_CONFIG} and "
            f"{_WEIGHTS} in a folder of that name"
        ) from error


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the progress bar of loading, and the remark that some weights go unused."""
    from transformers.utils import logging as log

    verbosity, had_bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    finally:
        log.set_verbosity(verbosity)
        if had_bars:
            log.enable_progress_bar()


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
