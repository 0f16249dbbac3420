"""The command line: a thin layer on the public functions. Nothing heavy is imported until a command runs."""

from graphknn.cli.program import main

__all__ = ["main"]
