"""Released import paths, served from today's modules with a `DeprecationWarning`.

`moves` is the table. The other modules here hold retired code, which nothing else imports.
"""

import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from srfstudy._compat.moves import MOVES

_HOMES = {f"srfstudy.{old}": homes for old, homes in MOVES.items()}
_PACKAGES = {old.rpartition(".")[0] for old in _HOMES}


def _names_in(home: str) -> dict[str, Any]:
    module, _, renaming = home.partition(":")
    names = vars(import_module(f"srfstudy.{module}"))
    old, _, new = renaming.partition("=")
    return {old: names[new]} if renaming else names


def _released_name(module: str, name: str) -> Any:
    if name == "__all__":
        found = {key for home in _HOMES[module] for key in _names_in(home)}
        return sorted(key for key in found | set(vars(sys.modules[module])) if key[0] != "_")
    for home in () if name.startswith("__") else _HOMES[module]:
        if name in (names := _names_in(home)):
            advice = "is retired" if home.startswith("_compat") else "has moved"
            warnings.warn(
                f"{module}.{name} {advice}. It keeps working; docs/api.md lists the public names.",
                DeprecationWarning,
                stacklevel=2,
            )
            return names[name]
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


class _Vanished(Loader):
    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in _HOMES:
            vars(module)["__getattr__"] = partial(_released_name, module.__name__)


class _Surviving(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = partial(_released_name, module.__name__)


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _HOMES and name not in _PACKAGES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return ModuleSpec(name, _Vanished(), is_package=name in _PACKAGES)
        if name in _HOMES:
            spec.loader = _Surviving(name, spec.origin)
        return spec


def serve_released_paths() -> None:
    """Make the import system consult the table."""
    sys.meta_path.insert(0, _Finder())
