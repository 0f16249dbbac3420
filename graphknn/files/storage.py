"""Bytes on disk: compression, decoding, and files that appear whole or not at all."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

FilePath = str | os.PathLike[str]
COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}


def format_of(path: FilePath) -> str:
    """Return the suffix that names the format, in lower case: ".csv" for "Edges.CSV.gz"."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSORS else name.suffix


def read_bytes(path: FilePath) -> bytes:
    """Return a file's content, decompressed if its suffix says so."""
    data = Path(path).expanduser().read_bytes()
    suffix = Path(path).suffix.lower()
    if suffix == ".zip":
        raise ValueError("this is an archive; unpack it and name the file inside.")
    try:
        return COMPRESSORS[suffix].decompress(data) if suffix in COMPRESSORS else data
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"this is not a whole {suffix} file ({error}); fetch it again, or rename it.") from None


def read_text(path: FilePath, encoding: str) -> str:
    """Return a file's text, with plain line ends and no byte-order mark."""
    way_out = "pass encoding='cp1252' (Windows), 'utf-16' (Excel's Unicode Text) or whichever it was saved in."
    try:
        text = io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding).read()
    except LookupError:
        raise ValueError(f"there is no encoding called {encoding!r}; {way_out}") from None
    except UnicodeError as error:
        raise ValueError(f"the text is not {encoding} ({error}); {way_out}") from None
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise ValueError(f"line {line} holds a NUL character; remove it or, if the text is not {encoding}, {way_out}")
    return text.removeprefix("\ufeff")


def require(module: str, purpose: str) -> Any:
    """Import a library of the `files` extra."""
    try:
        return import_module(module)
    except ImportError:
        name = module.partition(".")[0].replace("_", "-")
        raise ImportError(f"{purpose} needs {name}; run `pip install {name}`.") from None


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name before the message of a ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a scratch path with the same name. What is written there becomes `path` if the block ends well."""
    target = Path(path).expanduser().resolve()
    check_destination(path)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".graphknn-") as folder:
        scratch = Path(folder, Path(path).name.lower())
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


def check_destination(path: FilePath) -> None:
    """Refuse a path at which no file can be put."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise ValueError(f"the folder of {os.fspath(path)} does not exist; create it first.")
    if target.exists() and not target.is_file():
        raise ValueError(f"{os.fspath(path)} is not a regular file; choose another name.")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise ValueError(f"there is no permission to write {os.fspath(path)}; choose another place.")
