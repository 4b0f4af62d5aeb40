"""Each fault is a function of a rig. It returns once it has surely struck, and what it took away is starting again."""

import resource
import signal
import time
from contextlib import suppress
from functools import partial

import httpx

from tests.faults import steps
from tests.faults.steps import PATIENCE_SECONDS
from tests.support import wait_for

_MOST_WORKERS = 3


def _kill(rig, process, step):
    if step:
        process.strike_at(step, signal.SIGKILL)
    else:
        time.sleep(rig.random.uniform(0, 1))
        process.kill()
    assert process.wait() == -signal.SIGKILL, process.log


def kill_worker(rig, step=None):
    _kill(rig, rig.take_worker().process, step)
    rig.add_worker()


def kill_a_worker_at_every_step(rig):
    """So that the group's timeout is waited out once for them all."""
    doomed = [rig.command("worker", *rig.options, "--port", 0, killed_at=step) for step in steps.OF_A_WORKER]
    kill_worker(rig)
    for process in doomed:
        assert process.wait() == -signal.SIGKILL, process.log


def kill_store(rig, step=None):
    _kill(rig, rig.store.process, step)
    rig.replace_store()


def freeze_worker(rig, step=None):
    """It wakes, as a zombie, once the others have done its work."""
    worker = rig.take_worker()
    if step:
        worker.process.strike_at(step, signal.SIGSTOP)
    else:
        time.sleep(rig.random.uniform(0, 1))
        worker.process.send_signal(signal.SIGSTOP)
    time.sleep(steps.TIMEOUT_SECONDS)
    rig.recover()
    worker.process.send_signal(signal.SIGCONT)
    rig.workers.append(worker)


def add_or_remove_worker(rig):
    if len(rig.workers) < _MOST_WORKERS:
        rig.add_worker()
    else:
        worker = rig.take_worker()
        rig.wait(lambda: worker.status("/readyz") == 200, "the worker to be ready")
        assert worker.stop() == 0, worker.log


def _amid_a_commit(rig, step, fault):
    """A worker is held at the step until the fault has struck, so the rest of its commit is sure to meet it."""
    process = rig.random.choice(rig.workers).process
    process.strike_at(step or rig.random.choice(steps.OF_A_WORKER), signal.SIGSTOP)
    fault()
    process.send_signal(signal.SIGCONT)


def lose_a_broker(rig, step=None):
    """All must go on with two of the three."""
    rig.wait(lambda: _all_in_sync(rig), "three replicas of everything")
    _amid_a_commit(rig, step, partial(rig.cluster.kill, [rig.random.choice(rig.cluster.brokers)]))
    rig.recover()
    rig.cluster.start()


def restart_the_brokers(rig, step=None):
    _amid_a_commit(rig, step, rig.cluster.kill)
    wait_until_all_are_waiting(rig)
    rig.cluster.start()


def start_before_the_brokers(rig):
    rig.cluster.kill()
    for _ in range(len(rig.workers)):
        rig.workers.pop(0).process.kill()
        rig.add_worker()
    rig.replace_store()
    wait_until_all_are_waiting(rig)
    rig.cluster.start()


def wait_until_all_are_waiting(rig):
    for service in (rig.store, *rig.workers):
        rig.wait(lambda one=service: (one.status("/livez"), one.status("/readyz")) == (200, 503), "all to be waiting")


def _all_in_sync(rig):
    topics = rig.ask(lambda admin: admin.describe_topics())
    return all(len(partition["isr_nodes"]) == 3 for topic in topics for partition in topic["partitions"])


def fill_the_disk(rig):
    """The kernel refuses the store's writes past some size of file, so the last of them is cut short."""
    store, journal = _ready_store(rig), rig.data / "hearthcast.duckdb.wal"

    def limit_files(size):
        with suppress(ProcessLookupError):
            resource.prlimit(store.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def metric(name, **labels):
        with suppress(httpx.TransportError, ValueError):
            return store.metric(name, **labels)
        return 0

    def wait_for_more(name, than, **labels):
        wait_for(lambda: store.process.poll() is not None or metric(name, **labels) > than, name, PATIENCE_SECONDS)

    failures = metric("hearthcast_store_failures_total", during="append")
    written = max(journal.stat().st_size if journal.exists() else 0, len(store.log))
    limit_files(written + rig.random.randrange(20_000, 50_000))
    wait_for_more("hearthcast_store_failures_total", failures, during="append")
    limit_files(resource.RLIM_INFINITY)
    # It goes on by itself, unless a write that failed was a checkpoint's.
    wait_for_more("hearthcast_stored_states_total", metric("hearthcast_stored_states_total"))
    if store.process.poll() is not None:
        assert (store.process.poll(), "hearthcast: DuckDB has given up" in store.log) == (2, True), store.log
        rig.replace_store()


def _ready_store(rig):
    rig.wait(lambda: rig.store.status("/readyz") == 200, "the store to be ready")
    return rig.store


def swap_models(rig, step=None):
    """With a step, the promotion is killed there. All then serve what the pointer names, be it old or new."""
    old = rig.registry.pointer("states").version
    new = next(folder for folder in rig.model_folders if folder.name != old)
    promotion = ["models", "promote", new, "--models", rig.registry.root]
    if step:
        killed = rig.command(*promotion, killed_at=step)
        assert killed.wait() == -signal.SIGKILL, killed.log
    else:
        rig.run(*promotion)
    version = rig.registry.pointer("states").version
    assert version == (new.name if step in (None, "pointer_written") else old)
    for service in (rig.store, *rig.workers):
        serves = partial(service.metric, "hearthcast_model_info", version=version or rig.models[0].version)
        rig.wait(serves, f"model {version} to serve")


def kill_nightly(rig, step=None):
    _ready_store(rig)
    # No state blend is trained, since the checker must know every model's scores.
    run = rig.command("nightly", "--data", rig.data, "--min-new-games", 10**9, killed_at=step)
    if not step:
        rig.wait(lambda: "Taking a snapshot" in run.log, "the run to start")
        run.kill()
    assert run.wait() == -signal.SIGKILL, run.log


def kill_store_amid_a_snapshot(rig):
    _ready_store(rig).process.arm("snapshot_copied")
    with suppress(httpx.TransportError):
        rig.store.http.post("/v1/snapshots")
    assert rig.store.process.wait() == -signal.SIGKILL
    rig.replace_store()


def lose_the_store(rig):
    """Its folder is lost some time after a backup, and is restored from that."""
    _ready_store(rig)
    rig.run("backup", backup := rig.folder / "backup.zip", "--data", rig.data)
    rig.recover()
    rig.replace_store(backup)
    backup.unlink()


def at_each(fault, *some):
    return [partial(fault, step=step) for step in some]


def name_of(fault):
    name = getattr(fault, "func", fault).__name__
    return f"{name} at {fault.keywords['step']}" if isinstance(fault, partial) else name


def inflict(rig, fault, overlap=False):
    """With `overlap`, the next fault meets what is still recovering from this one."""
    print(f"{time.strftime('%H:%M:%S')} {rig.farm.states:>9,} states: {name_of(fault)}", flush=True)
    fault(rig)
    if not overlap:
        rig.recover()
