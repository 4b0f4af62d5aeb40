"""How many cores this process may use, and how it shares them."""

import math
import os
from pathlib import Path


def cpu_budget(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that the process may run on, or its container's CPU quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = " ".join((cgroup / file).read_text() for file in files).split()
        except OSError:
            continue
        return cores if quota in ("max", "-1") else min(cores, math.ceil(int(quota) / int(period)))
    return cores


def keep_idle_threads_still() -> None:
    """Threads that spin while they wait make work many times slower on a busy host. Call it before numpy loads."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
