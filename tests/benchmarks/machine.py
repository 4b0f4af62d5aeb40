"""The hardware and the versions, to go with the figures."""

import os
import platform
import re
import subprocess
from pathlib import Path

from deploy.kafka.broker import fetch_jars
from tests.benchmarks.peers.libraries import version_of
from tests.benchmarks.processes import CORES

OURS = ("numpy", "numba", "torch", "pyarrow", "msgspec", "duckdb", "kafka-python", "fastapi", "uvicorn")
PEERS = ("lightgbm", "daal", "lleaves", "tl2cgen", "confluent-kafka", "orjson")


def main():
    cpu = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", cpu)
    vectors = [flag.upper() for flag in ("avx2", "avx512f", "asimd") if flag in cpu.split()]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    print(f"{len(CORES)} cores of {name[1] if name else platform.machine()} ({', '.join(vectors)}), {memory:.0f} GiB.")
    kafka = next(fetch_jars().glob("kafka_2*.jar")).stem.partition("-")[2]
    gcc = subprocess.run(["gcc", "-dumpfullversion"], capture_output=True, text=True, check=True).stdout.strip()
    libraries = ", ".join(f"{name} {version_of(name)}" for name in OURS + PEERS)
    print(f"Python {platform.python_version()}, Kafka {kafka}, gcc {gcc}, {libraries}.\n")


if __name__ == "__main__":
    main()
