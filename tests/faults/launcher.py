"""Runs `hearthcast` commands as real processes that can be made to die or freeze at a step of a commit.

Each is forked from one that has done the imports, which are most of the cost of a start.
"""

import multiprocessing
import os
import signal

from tests.faults.steps import PATIENCE_SECONDS
from tests.services import Service
from tests.support import wait_for

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.faults.wrapped"])


def _run(*arguments):
    from tests.faults.wrapped import run

    run(*arguments)


class Forked:
    """As much of `subprocess.Popen` as a `Service` needs. Its files are named after its log."""

    def __init__(self, arguments, log, sabotage=None, killed_at=None):
        self._log = log
        self._process = _FORKS.Process(target=_run, args=[list(map(str, arguments)), log, sabotage], daemon=True)
        log.touch()
        if killed_at:
            self.arm(killed_at)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=PATIENCE_SECONDS):
        self._process.join(timeout)
        assert self.poll() is not None, f"still running after {timeout} s:\n{self.log}"
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def output(self):
        return self._log.with_suffix(".out").read_bytes()

    def arm(self, step, number=signal.SIGKILL):
        """The process will send itself this signal when it next has done that step."""
        (draft := self._log.with_suffix(".draft")).write_text(str(int(number)))
        return draft.replace(self._log.with_suffix(f".{step}"))

    def strike_at(self, step, number):
        armed = self.arm(step, number)
        wait_for(
            lambda: self.poll() is not None or not armed.exists(), f"{self._log} to reach {step}", PATIENCE_SECONDS
        )
        assert not armed.exists(), self.log


class ForkedService(Service):
    def __init__(self, folder, *arguments, sabotage=None):
        self._sabotage = sabotage
        super().__init__(folder, *arguments)

    def _launch(self, program, arguments, env):
        return Forked(arguments, self._log, self._sabotage)
