"""How fast a service works through a backlog."""

import time

from tests.benchmarks.processes import cpu_seconds


def rates(service, counter, total, pause=0.1):
    """States a second and a CPU-second, from the end of its first batch to the end of its last. Stops it."""

    def progress():
        time.sleep(pause)
        done = service.metric(counter) if counter.startswith("hearthcast_") else service.get("/v1/summary")[counter]
        return done, time.perf_counter(), cpu_seconds(service.process)

    service.ready()
    deadline = time.monotonic() + 900
    while not (first := progress())[0]:
        assert time.monotonic() < deadline, service.log
    while (last := progress())[0] < total:
        assert time.monotonic() < deadline, service.log
    service.stop()
    done, wall, cpu = (after - before for before, after in zip(first, last, strict=True))
    return done / wall, done / cpu
