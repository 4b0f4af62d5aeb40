"""Who is compared, and the table that compares them."""

import json
import math
import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

from hearthcast.stream.model.folder import STARTER
from tests.benchmarks.forests import compiled_blend, peer_calls
from tests.benchmarks.peers.forests import COMPILED
from tests.benchmarks.timing import print_table, seconds_a_call, spread

OURS, DEFAULT, PEER, PLAIN = "Hearthcast", "Hearthcast, default model", "Assembled stack", "Plain stack (LightGBM)"

_SIZES = (1, 16, 128, 1024, 4096)


class Rival(NamedTuple):
    name: str
    model: Path
    forests: tuple = ()
    """Of a peer: each forest library, with the most rows that it gets."""
    flags: tuple = ()

    def peer_command(self, module):
        options = ["--model", self.model, "--forests", json.dumps(self.forests), *self.flags]
        return [sys.executable, "-m", f"tests.benchmarks.peers.{module}", *options]


def rivals(options, *names):
    """By default, all four."""
    if unknown := set(names) - {OURS, DEFAULT, PEER, PLAIN}:
        sys.exit(f"there is no rival named {unknown.pop()}")
    model, matrix = compiled_blend(options)
    everyone = [
        Rival(OURS, model),
        Rival(DEFAULT, STARTER),
        Rival(PEER, model, fastest_libraries(model, matrix) if PEER in names or not names else ()),
        Rival(PLAIN, model, (("LightGBM", math.inf),)),
    ]
    return [rival for rival in everyone if not names or rival.name in names]


def fastest_libraries(model, matrix):
    """For each size of batch, the quickest forest library on this machine."""
    calls, ladder = {name: peer_calls(name, model, matrix) for name in COMPILED}, []
    for size, larger in zip(_SIZES, (*_SIZES[1:], math.inf), strict=True):
        best = min(calls, key=lambda name: seconds_a_call(calls[name](size), 0.1, clock=time.thread_time))
        if ladder and ladder[-1][0] == best:
            ladder.pop()
        ladder.append((best, math.sqrt(size * larger)))
    steps = (name + (f" up to {most:.0f} rows" if most < math.inf else "") for name, most in ladder)
    print(f"The assembled stack's forests: {', then '.join(steps)}.\n")
    return tuple(ladder)


class Rates:
    """States a CPU-second and a second, for each kind of work and each rival."""

    def __init__(self):
        self._found = {}

    def add(self, work, name, states, cost):
        self._found.setdefault(work, {}).setdefault(name, []).append((states / cost.cpu, states / cost.wall))

    def print(self, heading):
        rows = []
        for work, found in self._found.items():
            columns = {name: list(zip(*rounds, strict=True)) for name, rounds in found.items()}
            for name, own in columns.items():
                pairs = zip(own, columns.get(PEER, ()) if name != PEER else (), strict=False)
                ratios = ", ".join(f"{statistics.median(a) / statistics.median(b):.2f}x" for a, b in pairs)
                rows.append([work if name == next(iter(found)) else "", name, *map(spread, own), ratios])
        print_table([heading, "", "States a CPU-second", "States a second", "Against the stack: CPU, wall"], rows)
