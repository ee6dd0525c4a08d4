"""The segcrf command: its subcommands, and how it ends."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from segcrf import __version__
from segcrf.base.errors import InputError
from segcrf.base.memory import require_address_space
from segcrf.batch.faults import explain
from segcrf.cli import process, terminal
from segcrf.cli.groups import with_option_groups
from segcrf.cli.parsers import with_network_named

_FAILED, _WRONG_USAGE, _INTERRUPTED = 1, 2, 130
_NEED_NO_LIBRARIES = {"-h", "--help", "--version"}
# Each is the function of that name, in the module of that name.
_COMMANDS = ("segment", "denoise", "refine", "compare", "train", "evaluate", "paint")


def _app(arguments: Sequence[str]) -> typer.Typer:
    """Load only the command that `arguments` name, if they do: the others would delay it."""
    app = typer.Typer(
        add_completion=False,
        # Plain help prints several times as fast, and shows square brackets as they are.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback(invoke_without_command=True)(_segcrf)
    for name in [name for name in _COMMANDS if name in arguments[:1]] or _COMMANDS:
        app.command()(with_option_groups(getattr(import_module(f"segcrf.cli.{name}"), name)))
    return app


def _segcrf(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Segment and denoise images with Markov and conditional random fields.

    Start with: segcrf segment photo.jpg
    """
    if version:
        terminal.say(f"segcrf {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help(), file=sys.stderr)
        raise typer.Exit(_WRONG_USAGE)


def run(arguments: Sequence[str]) -> int:
    """Run the command and return its exit status."""
    with warnings.catch_warnings():
        terminal.route_warnings()
        try:
            if arguments and _NEED_NO_LIBRARIES.isdisjoint(arguments):
                require_address_space()
            words = with_network_named(arguments)
            app = _app(arguments)
            status = app(words, prog_name="segcrf", standalone_mode=False) or 0
        except typer.TyperException as error:
            terminal.error(error.format_message())
            return _WRONG_USAGE
        except (InputError, MemoryError, OSError) as error:
            terminal.error(terminal.as_options(explain(error)))
            return _FAILED
    if status == _INTERRUPTED:  # what typer returns for a KeyboardInterrupt
        terminal.error("interrupted")
    return status


def main() -> NoReturn:
    """Run the command as a process."""
    process.prepare()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Decoders log what they make of a damaged file, which gets one line of ours instead.
    logging.getLogger().addHandler(logging.NullHandler())
    logging.getLogger("segcrf").addHandler(terminal.Notes())
    logging.getLogger("segcrf").setLevel(logging.INFO)
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = run(sys.argv[1:])
    if status == _INTERRUPTED:
        os._exit(status)  # a normal exit would wait for the kernels that are still running
    process.end(status)
