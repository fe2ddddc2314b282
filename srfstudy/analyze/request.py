"""What a user asks of ``srfstudy analyze``, and the error for what cannot be done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

TASKS = ("auto", "regression", "classification")
_LISTS = ("drop", "categorical", "na", "not_na", "date_format")


class TableError(ValueError):
    """A fault in a user's table or options. The message is one line: the cause and the fix."""


def quote(text: str) -> str:
    """A cell or a name as it appears in a message: on one line, and cut if long."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of ``srfstudy analyze``, which are the notebook's parameters too.

    ``docs/your-data.md`` and ``docs/files.md`` describe each. Empty text means that an option
    was not given.
    """

    file: str = ""
    target: str = ""
    task: str = "auto"
    group: str = ""
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    sensitivity: bool = False
    predict: str = ""
    predict_sheet: str = ""
    predict_skip_rows: int = 0
    sep: str = ""
    decimal: str = ""
    thousands: str = ""
    encoding: str = "utf-8-sig"
    skip_rows: int = 0
    skip_footer: int = 0
    na: Sequence[str] = ()
    date_format: Sequence[str] = ()
    sheet: str = ""
    max_rows: int = 2000
    seed: int = 2026
    time: str = ""
    weight: str = ""
    exposure: str = ""
    inputs: str = ""
    not_na: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in _LISTS:  # In a notebook, one value is often written without brackets.
            value = getattr(self, name)
            values = [value] if isinstance(value, str | int | float) else value
            object.__setattr__(self, name, tuple(str(item) for item in values if item != ""))
        if self.weight and self.exposure:
            raise TableError("Give --weight or --exposure, not both.")
        object.__setattr__(self, "sensitivity", self.sensitivity or bool(self.inputs))
        if self.sensitivity and (self.weight or self.exposure):
            raise TableError("--sensitivity and --inputs take no --weight or --exposure.")
        if self.task not in TASKS:
            raise TableError(f"--task must be one of {', '.join(TASKS)}.")
        if len(self.separator) > 1 or self.separator in {'"', "\r", "\n"}:
            raise TableError("--sep must be one character, or 'tab', and not a quote.")
        if self.decimal not in {"", ".", ","}:
            raise TableError("--decimal must be '.' or ','.")
        if self.thousands not in {""} | ({".", ",", " ", "'"} - {self.decimal}):
            raise TableError(
                "--thousands must be a point, comma, space or apostrophe, and not the --decimal."
            )

    @property
    def separator(self) -> str:
        """The character that `sep` stands for."""
        return "\t" if self.sep in {"tab", r"\t"} else self.sep

    @property
    def decimal_mark(self) -> str:
        """The decimal mark that the options state or imply; empty if the file is to tell."""
        return self.decimal or {".": ",", ",": "."}.get(self.thousands, "")

    @classmethod
    def from_names(cls, names: Mapping[str, Any]) -> "Request":
        """The request that a notebook's variables describe; an option with none has its default."""
        return cls(**{f.name: names[f.name] for f in fields(cls) if f.name in names})
