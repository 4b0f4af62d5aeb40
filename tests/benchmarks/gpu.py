"""Checks the GPU path against the CPU's, and times each of its targets. It needs no LightGBM, DuckDB or Kafka."""

import argparse
import statistics
import time
from collections import deque
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice

import numpy as np
import torch
import triton

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.events import STATE
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.encoding.arrow import arrow_messages
from hearthcast.stream.model.device import CPU, Device, choose_device
from hearthcast.stream.model.folder import load_model
from hearthcast.stream.model.gpu.forests import DeviceForests
from hearthcast.stream.model.gpu.graphs import recorded
from hearthcast.stream.scoring import score_batch, start_batch
from tests.benchmarks import gpu_peers
from tests.benchmarks.resized import ONE_OF_THE_ENSEMBLE, PAPER_SIZE, Resized
from tests.benchmarks.timing import print_table, spread
from tests.support import decoded, line, states

INTERPRETER = Device("Triton's interpreter", "cpu", triton=True)


@dataclass(frozen=True)
class Scale:
    paper: dict
    ensemble: dict
    copies: int
    on_device: int
    """States at once, with features on the device. The plain traversal has temporaries of 8 bytes a tree and state."""
    plain: tuple
    batches: tuple
    rounds: int
    seconds: float


REAL = Scale(PAPER_SIZE, ONE_OF_THE_ENSEMBLE, 27, 2**16, (256, 1024, 4096, 16_384), (256, 8192), 5, 0.15)
TINY = Scale({"main": 9, "second": 7}, {"main": 5, "early": 2, "second": 3}, 2, 256, (256,), (20,), 1, 0)


class Bench:
    def __init__(self, device, scale):
        self.device, self.scale = device, scale
        self.messages = [line(state) for state in islice(cycle(states(None)), max(*scale.batches, scale.on_device))]
        self.paper = Resized(scale.paper, categories=False)
        self.blend = self.paper.on(device)
        self.matrix, _ = self.blend.featurize(decoded(*self.messages).states)

    def rates(self, work, count):
        """States a second in each round. Queued work is waited for after every few calls."""
        found, calls = [], 8 if self.scale.seconds else 1
        for _ in range(self.scale.rounds + bool(self.scale.seconds)):
            started, made = time.perf_counter(), 0
            while not made or time.perf_counter() - started < self.scale.seconds:
                for _ in range(calls):
                    work()
                if self.device.is_cuda:
                    torch.cuda.synchronize()
                made += calls
            found.append(made * count / (time.perf_counter() - started))
        return found[-self.scale.rounds :]

    def placed(self, count):
        return torch.from_numpy(self.matrix[:, :count].copy()).to(self.device.tensors)

    def check(self, name, blend):
        """Against the CPU, in every graph."""
        sizes = blend.engine.sizes if self.scale.seconds else blend.engine.sizes[:1]
        parts = [self.matrix[:, : size - 1] for size in sizes]
        gap = max(np.abs(blend.predict(part) - blend.ensemble.start(part)().probabilities).max() for part in parts)
        agree(f"{name}, against the CPU", gap, 1e-4)

    def whole_blend(self, name, blend, target):
        self.check(name, blend)
        count, small = self.scale.on_device, self.matrix[:, :256].copy()
        on_device = self.rates(recorded(partial(blend.engine.ensemble, self.placed(count)), self.device), count)
        large = self.matrix[:, : max(blend.engine.sizes)].copy()
        latency = [1e6 / rate for rate in self.rates(partial(blend.predict, small), 1)]
        rows = [
            ["States a second, features on the device", spread(on_device), f"{target[0]:,}"],
            ["States a second, host to host", spread(self.rates(partial(blend.predict, large), large.shape[1])), ""],
            ["µs for 256 states, host to host", spread(latency), target[1]],
            ["µs of those on the device", f"{blend.start(small)().device_seconds * 1e6:,.0f}", ""],
        ]
        if self.device.is_cuda:
            limit = card_limit(blend.ensemble, *card_size())
            rows.append(["The card's limit, states a second", f"{limit:,.0f}", ""])
            rows.append(["Our share of it", f"{statistics.median(on_device) / limit:.0%}", ""])
        print_table([f"{name}: {len(blend.ensemble.forests.nodes):,} compiled trees", "Found", "Target"], rows)

    def forests(self):
        forests, matrix = self.blend.ensemble.forests, self.placed(self.scale.on_device)
        raw = matrix.new_empty((len(forests.bases), matrix.shape[1]), dtype=torch.float64)
        ours = recorded(partial(DeviceForests(forests, self.device.tensors), matrix, raw), self.device)
        found = {"Hearthcast": (self.rates(ours, matrix.shape[1]), "")}
        tries = []
        for count in self.scale.plain:
            plain = recorded(gpu_peers.plain_torch(forests, self.placed(count)), self.device)
            agree(f"Plain torch, {count:,} states", (plain() - raw[:, :count]).abs().max().item(), 1e-3)
            tries.append(self.rates(plain, count))
        found["Plain torch, at its best batch"] = max(tries, key=statistics.median), "10x"
        if self.device.is_cuda and gpu_peers.has_nvforest():
            texts = [self.paper.files[one.file].decode() for one in self.paper.manifest.members if one.kind == "forest"]
            rival = gpu_peers.nvforest(texts, self.paper.manifest.features, matrix)
            theirs = np.array([scores.get() for scores in rival()])
            # It rounds thresholds to float32, which can send the odd state the other way.
            agree("nvForest, 99 states in 100", np.quantile(np.abs(theirs - raw.sigmoid().cpu().numpy()), 0.99), 1e-3)
            found["nvForest"] = self.rates(rival, matrix.shape[1]), "2x"
        else:
            print("nvForest is left out: it needs a GPU, nvforest and cupy.\n")
        best = statistics.median(found["Hearthcast"][0])
        rows = [
            [name, spread(some), f"{best / statistics.median(some):.1f}x", aim] for name, (some, aim) in found.items()
        ]
        print_table(["Paper-size forests", "States a second", "Our lead", "Target"], rows)

    def bytes_to_scores(self):
        on_cpu, rows = self.paper.on(CPU), []
        for count in self.scale.batches:
            table = decoded(*self.messages[:count]).states.select(STATE.schema.names)
            forms = {"JSON": self.messages[:count], "Arrow": [value for _, value in arrow_messages(table)]}
            for form, messages in forms.items():
                cpu = self.rates(lambda: score_batch(on_cpu, Batch.of_messages(messages)), count)  # noqa: B023
                gpu = self.rates(overlapped(self.blend, messages), count)
                lead = statistics.median(gpu) / statistics.median(cpu)
                aim = "5x" if form == "Arrow" and count == max(self.scale.batches) else ""
                rows.append([f"{form}, {count:,} states", spread(cpu), spread(gpu), f"{lead:.1f}x", aim])
        print_table(["Bytes to scores, states a second", "One core", "One core and the GPU", "Gain", "Target"], rows)


def overlapped(blend, messages):
    """Each call starts a batch, and collects the one before."""
    under_way = deque([start_batch(blend, Batch.of_messages(messages))])

    def turn():
        under_way.append(start_batch(blend, Batch.of_messages(messages)))
        under_way.popleft().collect()

    return turn


def agree(name, gap, tolerance):
    print(f"{name}: the gap is {gap:.1e}\n", flush=True)
    if not gap <= tolerance:
        raise SystemExit(f"That is more than {tolerance:g}.")


def card_size():
    card = triton.runtime.driver.active.utils.get_device_properties(0)
    return (
        card["multiprocessor_count"],
        card["sm_clock_rate"] * 1e3,
        64 if torch.cuda.get_device_capability() == (8, 0) else 128,
    )


def card_limit(ensemble, multiprocessors, hertz, multipliers):
    """States a second if finding leaves were free: one load a tree, 32 a clock, then the nets' multiply-adds."""
    products = sum(weights.size for _, nets in ensemble.nets for net in nets.values() for weights, _ in net.layers)
    return multiprocessors * hertz / (len(ensemble.forests.nodes) / 32 + products / multipliers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="a dry run with no GPU; set TRITON_INTERPRET=1")
    tiny = parser.parse_args().tiny
    if tiny != triton.knobs.runtime.interpret:
        parser.error("--tiny and TRITON_INTERPRET=1 go together")
    torch.set_num_threads(1)
    device, scale = (INTERPRETER, TINY) if tiny else (choose_device("cuda"), REAL)
    print(f"{device.name}, torch {torch.__version__}, Triton {triton.__version__}\n")
    if tiny:
        print("This is a dry run. Its times say nothing about a GPU.\n")
    else:
        load_model(device=device)
        print("The starter model scores its reference states as LightGBM and torch did.\n")
    bench = Bench(device, scale)
    bench.whole_blend("Paper-size blend", bench.blend, (20_000_000, "under 200"))
    bench.whole_blend("Full ensemble", Resized(scale.ensemble, scale.copies).on(device), (500_000, ""))
    bench.bytes_to_scores()
    bench.forests()


if __name__ == "__main__":
    try:
        main()
    except HearthcastError as error:
        raise SystemExit(str(error)) from None
