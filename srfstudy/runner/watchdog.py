"""A script that ends a process group as soon as its own standard input closes.

The command holds the other end of that pipe, and the system closes it however the command ends,
even by SIGKILL. So a kernel's workers cannot outlive the command.
"""

import os
import signal
import sys
import time
from contextlib import suppress

GRACE_SECONDS = 2.0


def end_group(group: int) -> None:
    """Terminate the group, and kill what remains after the grace period.

    joblib's resource tracker ignores SIGTERM, and uses that time to free shared memory.
    """
    # macOS answers with PermissionError once the group holds only zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGTERM)
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.02)
            os.killpg(group, 0)
        os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    sys.stdin.read()
    end_group(int(sys.argv[1]))
