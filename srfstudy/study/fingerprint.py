"""What a cached result depends on: its arguments, and the code that computes it."""

import ast
import dataclasses
import hashlib
import sys
import time
from collections.abc import Iterable, Iterator
from functools import cache, partial
from importlib import import_module, metadata, util
from pathlib import Path
from types import ModuleType
from typing import Any

import joblib
import numpy as np

import srfstudy

_DISTRIBUTIONS = {"sklearn": "scikit-learn", "skpp": "projection-pursuit"}
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def describe(value: Any, modules: set[str]) -> Any:
    """Reduce `value` to plain data, and add the modules that define its parts to `modules`."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return [[str(key), describe(item, modules)] for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [describe(item, modules) for item in value]
    if isinstance(value, partial):
        return describe([value.func, value.args, value.keywords], modules)
    owner = getattr(value, "__self__", None)
    if owner is not None and not isinstance(owner, ModuleType):  # A bound method.
        return describe([getattr(value, "__func__", value.__qualname__), owner], modules)
    if hasattr(value, "__qualname__"):
        # A lambda or nested function holds values that its module's source does not show.
        modules.add("__main__" if "<" in value.__qualname__ else value.__module__)
        return f"{value.__module__}.{value.__qualname__}"
    if hasattr(value, "get_params"):
        fitted = any(name.endswith("_") for name in vars(value))
        state = [joblib.hash(value)] if fitted else []
        return describe([type(value), value.get_params(deep=False), *state], modules)
    if dataclasses.is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return describe([type(value), parts], modules)
    modules.add(type(value).__module__)
    return joblib.hash(np.ascontiguousarray(value) if isinstance(value, np.ndarray) else value)


def code_of(modules: Iterable[str]) -> tuple[str, dict[str, str]]:
    """A digest of the modules and all that they import, and the versions of the packages met.

    Comments, docstrings and layout are left out. Installed packages other than this one count
    by their version.

    Raises
    ------
    RuntimeError
        If a source file was edited after this process loaded the package.
    """
    digests: dict[str, str] = {}
    versions: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        if name in digests or package in sys.stdlib_module_names:
            continue
        if version := _installed_version(package):
            versions[package] = version
        elif path := _source_file(name):
            edited = path.stat().st_mtime
            if srfstudy._LOADED_AT < edited <= time.time():
                raise RuntimeError(
                    f"{name} was edited after it may have been loaded. Restart the kernel "
                    "(or the Dask workers), so that old code cannot compute new results."
                )
            digests[name], imports = _read(name, path, edited)
            waiting += imports
    digest = hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()
    return digest, dict(sorted(versions.items()))


@cache
def _installed_version(package: str) -> str:
    if package == "srfstudy":
        return ""
    try:
        return metadata.version(_DISTRIBUTIONS.get(package, package))
    except metadata.PackageNotFoundError:
        return ""


@cache
def _source_file(name: str) -> Path | None:
    """The module's file, found without running anything but its top package."""
    package, *parts = name.split(".")
    spec = util.find_spec(package)
    if spec is None:
        return None
    stems = [Path(folder, *parts) for folder in spec.submodule_search_locations or []]
    files = [file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py"))]
    if not parts and spec.origin:
        files = [Path(spec.origin)]
    return next((file for file in files if file.suffix == ".py" and file.is_file()), None)


@cache
def _read(name: str, path: Path, edited: float) -> tuple[str, list[str]]:
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
            node.body = node.body[1:]
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest(), list(_imports(tree, package))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = util.resolve_name("." * node.level + (node.module or ""), package)
            homes = _lazy_homes(module)
            if not homes:
                yield module
            yield from (f"{module}.{homes.get(alias.name, alias.name)}" for alias in node.names)


def _lazy_homes(module: str) -> dict[str, str]:
    """A name taken from one of our lazy packages depends on its home, not on its neighbours."""
    file = _source_file(module) if module.partition(".")[0] == "srfstudy" else None
    if file is None or b"\n_HOMES = " not in file.read_bytes():
        return {}
    return import_module(module)._HOMES
