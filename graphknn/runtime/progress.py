"""Progress bars that appear only on long work."""

import sys
import threading
import time
import warnings
from typing import Any, Self

PATIENCE = 1.0  # seconds before an automatic bar appears
_open: set["Progress"] = set()


def announce(text: str) -> None:
    """Show `text` on every open bar at once, until its work next advances."""
    for progress in tuple(_open):
        progress._show(text)


def _watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """A bar on standard error, used as a context manager. `advance` may be called from any thread.

    `progress` is True, False or "auto": after a second, and only in a terminal or a notebook.
    """

    def __init__(self, title: str, total: float = 1.0, progress: bool | str = "auto") -> None:
        if progress not in (True, False, "auto"):
            raise ValueError(f"progress={progress!r} is not known; use True, False or 'auto'.")
        self.title, self.total, self.done = title, total, 0.0
        self._wanted = _watched() if progress == "auto" else bool(progress)
        self._due = time.monotonic() + (PATIENCE if progress == "auto" else 0)
        self._bar: Any = None
        self._shown = ""
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        if self._wanted:
            _open.add(self)
            self.advance(0)
        return self

    def __exit__(self, *_: object) -> None:
        _open.discard(self)
        with self._lock:
            self._wanted = False
            if self._bar is not None:
                self._bar.close()

    def advance(self, amount: float = 1.0) -> None:
        """Count `amount` of the total as done."""
        if self._wanted:
            with self._lock:
                self.done += amount
            if self._bar is not None or time.monotonic() >= self._due:
                self._show("")

    def _show(self, note: str) -> None:
        title = f"{self.title} ({note})" if note else self.title
        with self._lock:
            if not self._wanted:
                return
            if self._bar is None:
                with warnings.catch_warnings(action="ignore"):  # without ipywidgets, the text bar serves
                    from tqdm.auto import tqdm
                layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
                self._bar = tqdm(desc=title, total=1.0, leave=False, bar_format=layout, miniters=0)
            if self._shown not in ("", title):
                self._bar.set_description_str(title)
            self._shown = title
            self._bar.update(min(self.done / self.total, 1.0) * 0.999999 - self._bar.n if self.total else 0)
