"""What the user may say about a file."""

from dataclasses import dataclass
from typing import Any

from pandas.api.types import is_list_like


@dataclass
class Options:
    """The options of `read_table`. None leaves a question to the file."""

    encoding: str = "utf-8"
    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    day_first: bool | None = None
    na_values: Any = None
    text: Any = ()
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None and (
            len(self.separator.encode()) != 1 or self.separator.isalnum() or self.separator in '"\r\n'
        ):
            raise ValueError(f"separator={self.separator!r} is not one plain character, such as ',' or ';'.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal={self.decimal!r} is not known; use '.' or ','.")
        if not (self.header is None or isinstance(self.header, bool)):
            raise ValueError(f"header={self.header!r} is not known; use True or False. Titles are skipped unasked.")
        if isinstance(self.na_values, dict):
            raise ValueError(f"na_values={self.na_values!r} is a dict; give one list for all columns.")
        if self.na_values is not None:
            self.na_values = [str(value) for value in as_list(self.na_values)]
        self.text = as_list(self.text)


def as_list(value: Any) -> list[Any]:
    """Let one name stand for a list of one."""
    return list(value) if is_list_like(value) else [value]
