"""Run a command, and turn whatever a user can get wrong into one line."""

import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from graphknn.cli.arguments import build_parser

_SWITCHES = {
    "day_first=True": "--day-first",
    "day_first=False": "--month-first",
    "header=True": "--header",
    "header=False": "--no-header",
    "fallback=True": "--fallback",
    "n_neighbors=": "-k ",
    "in na_values": "in --na-values",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.print_help()
        return 0
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            getattr(import_module(f"graphknn.cli.{arguments.module}"), arguments.command)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    except (ValueError, TypeError, ImportError, MemoryError, RuntimeError) as error:
        say(f"error: {as_flags(str(error) or type(error).__name__, list(vars(arguments)))}")
        return 1
    return 0


def as_flags(message: str, options: list[str]) -> str:
    """Reword the keyword arguments in a message as this command's options.

    Examples
    --------
    >>> as_flags("pass kind='class', or id_column=.", ["kind", "id_column"])
    "pass --kind 'class', or --id-column."
    """
    for keyword, flag in _SWITCHES.items():
        message = message.replace(keyword, flag)
    return re.sub(
        rf"(?<![^ (])({'|'.join(options)})=(?=([^ .,;)])?)",
        lambda match: "-" * min(len(match[1]), 2) + match[1].replace("_", "-") + (" " if match[2] else ""),
        message,
    )


def say(message: str) -> None:
    """Print one line on standard error, with no character that could steer a terminal."""
    line = "".join(char if char.isprintable() else repr(char)[1:-1] for char in " ".join(message.split()))
    print(f"graphknn: {line}", file=sys.stderr)
