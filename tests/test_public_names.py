"""The public boundary: each package's `__all__`, which notebooks keep to."""

import ast
import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import srfstudy
from srfstudy.runner.catalog import notebook_files

LIBRARY = Path(srfstudy.__file__).parent
PACKAGES = [
    ".".join(file.parent.relative_to(LIBRARY.parent).parts) for file in LIBRARY.rglob("__init__.py")
]
PUBLIC = {
    package: set(names)
    for package in PACKAGES
    if "._" not in package and (names := getattr(import_module(package), "__all__", None))
}


def test_each_public_name_exists():
    for package, names in PUBLIC.items():
        assert [name for name in names if not hasattr(import_module(package), name)] == []


@pytest.mark.parametrize("name", notebook_files())
def test_a_notebook_imports_only_public_names_from_packages(name):
    cells = json.loads(notebook_files()[name].read_bytes())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("srfstudy.") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("srfstudy"):
            assert {alias.name for alias in node.names} <= PUBLIC.get(node.module, set())


def test_a_worker_loads_no_plotting_notebook_or_network_package():
    code = (
        "import sys, srfstudy.study, srfstudy.baselines.relu;"
        "print(*{'matplotlib', 'IPython', 'torch', 'srfstudy.adaptive'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
