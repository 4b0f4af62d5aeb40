"""The short form. `make faults` runs the long one."""

import signal
import sys

import pytest

from tests.faults import faults, plans
from tests.faults.rigs import KafkaRig

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits another process's files, as only Linux can")

RATE = 600


def test_faults_on_kafka_lose_double_and_miscount_nothing(tmp_path):
    _, checker = plans.run_on_kafka(tmp_path, 1, RATE, plans.SHORT)
    assert not checker.findings
    assert len(checker.models_met) == 2


def test_embedded_server_keeps_all_that_it_acknowledged(tmp_path):
    _, checker = plans.run_embedded(tmp_path, 1, RATE, plans.SHORT_EMBEDDED)
    assert not checker.findings
    assert len(checker.models_met) == 2


def test_checker_finds_what_is_doubled_and_lost_once_offsets_are_committed_apart(deployment, tmp_path):
    with KafkaRig(tmp_path, 1, RATE, deployment) as rig:
        rig.sabotage = {"worker": "outputs before offsets", "serve": "offsets before rows"}
        rig.start(workers=1)
        rig.recover()
        faults.kill_store(rig, "scores_added")
        # Held with a batch in hand, so that the kill cannot meet a commit that has no outputs.
        (worker,) = rig.workers
        worker.process.strike_at("scored", signal.SIGSTOP)
        worker.process.arm("offsets_sent")
        worker.process.send_signal(signal.SIGCONT)
        rig.take_worker().process.wait()
        rig.add_worker()
        findings = rig.recount().findings
    assert {"scores doubled", "stored scores lost", "sampled states lost"} <= set(findings)
    assert "scores lost" not in findings
