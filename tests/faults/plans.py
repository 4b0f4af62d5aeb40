"""Which faults a run has, and the two kinds of run."""

from collections import Counter
from contextlib import ExitStack
from itertools import chain, count

from tests.faults import faults, steps
from tests.faults.cluster import Cluster
from tests.faults.faults import at_each, inflict, name_of
from tests.faults.rigs import EmbeddedRig, KafkaRig
from tests.services import Deployment

_OF_ANY_STORE = [
    faults.kill_store,
    *at_each(faults.kill_store, *(step for step in steps.OF_AN_APPEND if step != "offsets_saved")),
    faults.fill_the_disk,
    faults.swap_models,
]
_RARER = [
    *at_each(faults.kill_store, "samples_merged"),
    faults.kill_store_amid_a_snapshot,
    faults.kill_nightly,
    *at_each(faults.swap_models, *steps.OF_A_PROMOTION),
]

SHORT_EMBEDDED = _OF_ANY_STORE
LONG_EMBEDDED = [*_OF_ANY_STORE * 2, *_RARER]
SHORT = [
    faults.kill_a_worker_at_every_step,
    *at_each(faults.freeze_worker, "flushed"),
    *[faults.add_or_remove_worker] * 2,
    *at_each(faults.kill_store, "offsets_saved", "appended"),
    faults.fill_the_disk,
    faults.swap_models,
    faults.lose_the_store,
    *at_each(faults.kill_nightly, "snapshot_taken"),
    *at_each(faults.lose_a_broker, "flushed"),
    *at_each(faults.restart_the_brokers, "offsets_sent"),
]
_COMMON = [
    *[faults.kill_worker] * 3,
    *at_each(faults.kill_worker, *steps.OF_A_WORKER),
    faults.freeze_worker,
    *[faults.add_or_remove_worker] * 4,
    *_OF_ANY_STORE,
    *at_each(faults.kill_store, "offsets_saved"),
    faults.lose_a_broker,
]
LONG = [
    *_COMMON * 2,
    *_RARER,
    *at_each(faults.freeze_worker, *steps.OF_A_WORKER),
    *at_each(faults.kill_store, "letters_sent"),
    *at_each(faults.kill_nightly, "snapshot_taken"),
    faults.lose_the_store,
    faults.restart_the_brokers,
    faults.start_before_the_brokers,
]


def run(rig, plan, least_faults=0, least_states=0, overlap=0.0):
    """Goes through the plan in random orders until there has been enough. Returns the faults and the checker."""
    done = Counter()
    rig.recover()
    for fault in chain.from_iterable(rig.random.sample(plan, len(plan)) for _ in count()):
        if done.total() >= max(len(plan), least_faults) and rig.farm.states >= least_states:
            break
        inflict(rig, fault, rig.random.random() < overlap)
        done[name_of(fault)] += 1
    return done, rig.recount()


def run_embedded(folder, seed, rate, plan, **lengths):
    with EmbeddedRig(folder, seed, rate) as rig:
        rig.start()
        return run(rig, plan, **lengths)


def run_on_kafka(folder, seed, rate, plan, **lengths):
    """The workers and the store start before the brokers do."""
    cluster = Cluster(folder)
    with ExitStack() as ending:
        ending.callback(cluster.kill)
        rig = ending.enter_context(KafkaRig(folder, seed, rate, Deployment(cluster.address, 4), cluster))
        rig.start()
        faults.wait_until_all_are_waiting(rig)
        cluster.start()
        return run(rig, plan, **lengths)
