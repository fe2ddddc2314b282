"""The kind of processor, which decides how a result is rounded."""

import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy  # noqa: F401  Loads the BLAS that `processor` asks about.
from threadpoolctl import threadpool_info


@cache
def processor() -> dict[str, str]:
    """The system, the processor's name, and the BLAS kernels that were chosen for it."""
    name = platform.processor() or platform.machine()
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            name = model[1]
    # A virtual machine's processor has a vague name. The kernels tell more.
    kernels = (pool["architecture"] for pool in threadpool_info() if "architecture" in pool)
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": name,
        "blas": min(kernels, default=""),
    }
