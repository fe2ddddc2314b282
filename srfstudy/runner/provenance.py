"""What a result was computed with: commit, package versions and hardware."""

import json
import os
import platform
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from srfstudy import paths
from srfstudy.hardware import processor

_TOOLS = re.compile(r"extra == .(dev|docs|lab)\b")  # No result depends on these extras.


def describe_installation() -> dict[str, Any]:
    """The part of a manifest entry that is the same for every notebook of a run."""
    return {**_commit(), "versions": _versions(), "hardware": _hardware()}


def made_elsewhere(entry: Mapping[str, Any]) -> bool:
    """Whether a manifest entry names another processor, or another version of a dependency."""
    here = _versions() | processor()
    there = entry.get("versions", {}) | entry.get("hardware", {})
    return any(there.get(name, here[name]) != here[name] for name in here if name != "srfstudy")


def _commit() -> dict[str, Any]:
    root = paths.NOTEBOOKS.parent
    # Without this test, git would answer for any repository that holds the virtual environment.
    if (root / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            changes = _git(root, "status", "--porcelain", "srfstudy", "notebooks", "data")
            return {"commit": _git(root, "rev-parse", "HEAD"), "uncommitted_changes": bool(changes)}
    # pip records the commit of a package that it installs from a git URL.
    origin = json.loads(metadata.distribution("srfstudy").read_text("direct_url.json") or "{}")
    return {"commit": origin.get("vcs_info", {}).get("commit_id"), "uncommitted_changes": False}


def _git(root: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.check_output(command, cwd=root, text=True, stderr=subprocess.DEVNULL).strip()


@cache
def _versions() -> dict[str, str]:
    """Of Python, srfstudy, and each installed package that it asks for, tools aside."""
    lines = [line for line in metadata.requires("srfstudy") or [] if not _TOOLS.search(line)]
    required = {re.split(r"[^\w.-]", line)[0] for line in lines}
    versions = {"python": platform.python_version()}
    for name in ["srfstudy", *sorted(required)]:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _hardware() -> dict[str, Any]:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    return processor() | {
        "cores": len(usable) if usable else os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
    }
