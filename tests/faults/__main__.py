"""The long form: hundreds of faults under load, embedded and on Kafka, and then a recount."""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.timing import print_table
from tests.faults import plans

RATE = 600
OVERLAP = 0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--faults", type=int, default=200, help="at least so many on Kafka, and a quarter embedded")
    parser.add_argument("--states", type=int, default=1_000_000, help="at least so many on Kafka")
    options = parser.parse_args()
    runs = {
        "On Kafka": (plans.run_on_kafka, plans.LONG, options.faults, options.states),
        "Embedded": (plans.run_embedded, plans.LONG_EMBEDDED, options.faults // 4, 0),
    }
    for title, (run, plan, faults, states) in runs.items():
        folder, started = Path(tempfile.mkdtemp(prefix="hearthcast-faults-")), time.monotonic()
        print(f"{title}, in {folder}", flush=True)
        done, checker = run(folder, options.seed, RATE, plan, least_faults=faults, least_states=states, overlap=OVERLAP)
        print_table(["Fault", "Times"], sorted(done.items()))
        print(f"{title}: {done.total()} faults in {(time.monotonic() - started) / 60:.0f} minutes")
        print(f"Published: {checker.states.total():,} states, {checker.bad.total():,} bad records", end=", ")
        print(f"{checker.conflicts.total():,} conflicts. Stored: {checker.summary}")
        if checker.findings:
            sys.exit(f"FAILED: {dict(checker.findings)}; the logs and the data are in {folder}")
        print("None lost, doubled or miscounted\n", flush=True)
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
