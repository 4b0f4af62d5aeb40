"""Processes under test: where they run, and what they cost."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

CORES = sorted(os.sched_getaffinity(0))

# A child's peak memory starts at its parent's, so a small parent stands between.
_MEASURING = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float = 0


def pinned(*command, cores=1):
    return ["taskset", "--cpu-list", ",".join(map(str, CORES[:cores])), *map(str, command)]


def leave_the_first_core():
    """Call it before any thread or broker starts, as those keep the cores that they were born with."""
    os.sched_setaffinity(0, CORES[1:] or CORES)


def cpu_seconds(process):
    """Of all its threads, from the clock that `clock_getcpuclockid` names on Linux."""
    return time.clock_gettime(~process.pid << 3 | 2)


def cost_of_command(*command, cores=2):
    done = subprocess.run([sys.executable, "-Sc", _MEASURING, *pinned(*command, cores=cores)], capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr.decode()[-2000:]}")
    return Cost(*map(float, done.stdout.split()))


class Meter:
    """What a running process has cost since this was made."""

    def __init__(self, process):
        self._process, self._cpu, self._started = process, cpu_seconds(process), time.perf_counter()

    def read(self):
        return Cost(time.perf_counter() - self._started, cpu_seconds(self._process) - self._cpu)


def stop(process):
    process.terminate()
    try:
        process.wait(60)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
