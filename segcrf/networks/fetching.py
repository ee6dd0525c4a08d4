"""Finding, fetching and loading a pretrained SAM 2. Only safetensors are read; no code is run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from segcrf.base.errors import InputError, keyword, require_extra

DEFAULT_NAME = "facebook/sam2.1-hiera-tiny"
_REVISIONS = {DEFAULT_NAME: "de431c4043854a71d8101e17995dfe596bf101a5"}
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_MODEL_TYPES = ("sam2", "sam2_video")  # the second holds the first, and a tracker


def require_network() -> None:
    require_extra("network", keyword("network"), "torch", "transformers")


def load_network(name: str) -> Any:
    """Return the `Sam2Model` in a folder, or of that name on the Hugging Face hub."""
    require_network()
    folder = Path(name) if Path(name).exists() else _hub_folder(name)
    if not all((folder / file).is_file() for file in (_CONFIG, _WEIGHTS)):
        raise InputError(
            f"{keyword('network')} needs a folder with {_CONFIG} and {_WEIGHTS}: {name}"
        )
    from safetensors import SafetensorError
    from transformers import Sam2Model

    try:
        _check_type(name, folder / _CONFIG)
        with _quietly():
            model, report = Sam2Model.from_pretrained(
                folder, use_safetensors=True, local_files_only=True, output_loading_info=True
            )
    except (OSError, RuntimeError, SafetensorError) as error:
        raise InputError(f"the network {name} is damaged: {_first_line(error)}") from error
    if missing := report["missing_keys"]:  # transformers would fill them with random numbers
        raise InputError(f"the network {name} is damaged: it lacks {len(missing)} of its weights")
    return model.eval()


def _check_type(name: str, config: Path | str) -> None:
    from transformers import PretrainedConfig

    found = PretrainedConfig.get_config_dict(config)[0].get("model_type")
    if found not in _MODEL_TYPES:
        raise InputError(
            f"{keyword('network')} must be a SAM 2 model, but {name} is of type {found}"
        )


def _hub_folder(name: str) -> Path:
    """Return the cache's folder of a model. The hub is asked only for what the cache lacks."""
    import huggingface_hub as hub

    revision = _REVISIONS.get(name)
    try:
        cached = [
            hub.try_to_load_from_cache(name, f, revision=revision) for f in (_CONFIG, _WEIGHTS)
        ]
        if all(isinstance(path, str) for path in cached):
            return Path(cached[0]).parent
        weights = hub.get_hf_file_metadata(hub.hf_hub_url(name, _WEIGHTS, revision=revision))
        _check_type(name, hub.hf_hub_download(name, _CONFIG, revision=revision))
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
            f"({_first_line(error)}): check the name and the connection, or give "
            f"{keyword('network')} a folder with its {_CONFIG} and {_WEIGHTS}"
        ) from error


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the progress bar of loading, and the remark that the tracker's weights go unused."""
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


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
