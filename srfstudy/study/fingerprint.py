"""What a cached result depends on: the task's content, and the code that it refers to.

The rule is that of pickling. What a worker can import counts by its name, and by the source of
its subpackage or the version of its package. What a notebook defines travels whole, so it counts
by its bytecode and by the values that it uses.
"""

import dis
import functools
import hashlib
import re
import sys
import time
from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata, util
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, ClassVar

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

_IMPORT = re.compile(
    r"^[ \t]*(?:from ([\w.]+) )?import (\([^)]*\)|[\w., ]+|\*)", flags=re.MULTILINE
)
_DISTRIBUTIONS = {"sklearn": "scikit-learn"}  # Saves a search through every installed package.
# What Python notes on a class for itself, some of it only once the class has been used.
_BOOKKEEPING = {"_abc_impl", "__slotnames__", "__firstlineno__", "__doc__"}
_HEAP_TYPE = 1 << 9  # The flag of a class that was made by Python code.
_MEMOISED = type(functools.cache(len))


def _is_importable(value: Any) -> bool:
    if isinstance(value, type) and not value.__flags__ & _HEAP_TYPE:
        return True
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if module == "__main__" or not (isinstance(module, str) and isinstance(name, str)):
        return False
    found = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found is value


def _is_jitted(value: Any) -> bool:
    return hasattr(value, "py_func") and hasattr(value, "recompile")


def _reduce_memoised(function: Any) -> Any:
    if _is_importable(function):
        return function.__qualname__
    return functools.cache, (function.__wrapped__,)


def _reduce_cached_property(value: Any) -> Any:
    return functools.cached_property, (value.func,), {"attrname": value.attrname}


class Pickler(cloudpickle.Pickler):
    """cloudpickle's, which by itself cannot send a notebook's uses of functools' caches."""

    dispatch_table: ClassVar = ChainMap(
        {_MEMOISED: _reduce_memoised, functools.cached_property: _reduce_cached_property},
        cloudpickle.Pickler.dispatch_table,
    )


class Fingerprint:
    """The `digest` of a value, the same in every process, and the `modules` that it refers to.

    A pickle's bytes would not do: they hold the names of cells, random identifiers of classes,
    and sets in any order. Values that hold the same large `tables` can share that dictionary.
    `memoised` lists the notebook's functions that keep values or machine code, callees first.
    """

    def __init__(self, value: Any, tables: dict[int, Any] | None = None) -> None:
        self.modules: set[str] = set()
        self.memoised: list[Any] = []
        self._tables = {} if tables is None else tables
        # Holding each value keeps its id from being used again.
        self._seen: dict[int, tuple[int, Any]] = {}
        self.digest = _digest(self._describe(value))

    def _describe(self, value: Any) -> Any:
        """`value` as nested lists of plain data."""
        if isinstance(value, np.generic):
            return value.item()
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return value
        if type(value) is tuple:
            return tuple(map(self._describe, value))
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return ["module", value.__name__]
        if _is_importable(value):
            self.modules.add(value.__module__)
            return ["name", value.__module__, value.__qualname__]
        if type(value) in (np.ndarray, pd.DataFrame):
            if id(value) not in self._tables:
                self._tables[id(value)] = value, Fingerprint(_content(value))
            self.modules |= self._tables[id(value)][1].modules
            return ["table", self._tables[id(value)][1].digest]
        if id(value) in self._seen:
            return ["again", self._seen[id(value)][0]]
        self._seen[id(value)] = len(self._seen), value
        description = [type(value).__name__, *map(self._describe, self._parts(value))]
        if isinstance(value, _MEMOISED) or _is_jitted(value):
            self.memoised.append(value)
        return description

    def _parts(self, value: Any) -> Iterable[Any]:
        if type(value) is list:
            return value
        if type(value) is dict:
            return value.items()
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, type):
            members = [item for item in vars(value).items() if item[0] not in _BOOKKEEPING]
            return [value.__name__, type(value), value.__bases__, *members]
        if value is check_random_state(None):
            return []  # scipy's distributions hold the global generator, which nothing seeds.
        if isinstance(value, CodeType):
            value = value.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
        elif _is_jitted(value):  # numba's pickle has a random identifier.
            return [value.py_func, value.targetoptions]
        reducer = Pickler.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return [type(value), reduced]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _function_parts(self, function: FunctionType) -> Iterator[Any]:
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        yield from (function.__closure__, vars(function))
        for operation, name in _names_used(function.__code__):
            if operation == "IMPORT_NAME":
                self.modules.add(name)
            elif name in function.__globals__:
                yield name, function.__globals__[name]


def _content(table: Any) -> tuple:
    """A table's values, however they lie in memory."""
    if isinstance(table, pd.DataFrame):
        return table.columns, table.index, table.attrs, [part.array for _, part in table.items()]
    values = table.tolist() if table.dtype.hasobject else hashlib.sha256(table.tobytes()).digest()
    return str(table.dtype), table.shape, values


@functools.cache
def _names_used(code: CodeType) -> list[tuple[str, str]]:
    """The globals that `code` reads and the modules that it imports, in inner functions too."""
    wanted = ("LOAD_GLOBAL", "LOAD_NAME", "IMPORT_NAME")
    own = [(op.opname, op.argval) for op in dis.get_instructions(code) if op.opname in wanted]
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return own + [name for constant in inner for name in _names_used(constant)]


def code_of(modules: Iterable[str]) -> dict[str, str]:
    """The version of each package that `modules` need, directly or through their imports.

    Code that can be edited has a digest of its source for a version: each of our subpackages,
    and the user's own modules. One that was edited since srfstudy was loaded is a `RuntimeError`.
    """
    versions = {"Python": f"{sys.version_info.major}.{sys.version_info.minor}"}
    waiting = set(modules)
    while waiting:
        name, source = _locate(waiting.pop())
        if isinstance(source, str):
            versions[name] = source
        elif source and name not in versions:
            digests, imports = zip(*map(_read, source), strict=True)
            versions[name] = f"source {_digest(digests)[:16]}"
            waiting.update(*imports)
    return dict(sorted(versions.items()))


@functools.cache
def _locate(module: str) -> tuple[str, str | list[Path]]:
    """The package or subpackage that holds `module`, and its version or its source files."""
    package, *parts = module.split(".")
    spec = None
    if package not in {"", "__main__", *sys.stdlib_module_names}:
        with suppress(ValueError):  # A module that was made in memory.
            spec = util.find_spec(package)
    if spec is None:
        return package, []
    folders = [Path(folder) for folder in spec.submodule_search_locations or []]
    if package == "srfstudy" and parts:
        while parts and not folders[0].joinpath(*parts).is_dir():
            last = parts.pop()
        files = folders[0].joinpath(*parts).glob("*.py" if parts else f"{last}.py")
        return ".".join([package, *(parts or [last])]), sorted(files)
    places = folders or [Path(spec.origin or "")]
    if package != "srfstudy" and {"site-packages", "dist-packages"} & set(places[0].parts):
        return package, _installed_version(package)
    return package, sorted(file for folder in folders for file in folder.rglob("*.py")) or places


@functools.cache
def _installed_version(package: str) -> str:
    try:
        return metadata.version(_DISTRIBUTIONS.get(package, package))
    except metadata.PackageNotFoundError:
        return " ".join(map(metadata.version, metadata.packages_distributions().get(package, [])))


def _read(file: Path) -> tuple[str, set[str]]:
    """A source file's digest, and the modules that it may import."""
    if not file.is_file():
        return "", set()
    # An import of the whole package here would make every result depend on all of it.
    if sys.modules["srfstudy"]._LOADED_AT < file.stat().st_mtime <= time.time():
        raise RuntimeError(
            f"{file.name} was edited after it may have been loaded. Restart the kernel "
            "(or the Dask workers), so that old code cannot compute new results."
        )
    return _read_once(file)


@functools.cache
def _read_once(file: Path) -> tuple[str, set[str]]:
    source, imports = file.read_text(encoding="utf-8", errors="replace"), set()
    for module, listed in _IMPORT.findall(source):
        names = re.findall(r"[\w.]+", listed)
        imports |= {module, *(f"{module}.{name}" for name in names)} if module else set(names)
    return _digest(source), imports


def _digest(plain: Any) -> str:
    return hashlib.sha256(ascii(plain).encode()).hexdigest()
