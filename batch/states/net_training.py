"""Trains nets on folds of a corpus."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from hearthcast.batch.states.corpus import Corpus
from hearthcast.batch.states.torch_net import TorchInputs, TorchNet
from hearthcast.stream.model.device import CPU, Device
from hearthcast.stream.process.threads import cpu_budget
from hearthcast.stream.quality import Tally

PATIENCE = 8

_ROWS_AT_ONCE = 2**15


@dataclass(frozen=True)
class NetSettings:
    hidden: tuple[int, ...]
    dropout: float
    learning_rate: float
    momentum: float
    batches_an_epoch: int
    min_batch: int
    max_epochs: int


class NetTrainer:
    def __init__(self, corpus: Corpus, features: Sequence[str], settings: NetSettings, device: Device = CPU) -> None:
        self._corpus, self._settings, self._device = corpus, settings, device
        self.inputs = TorchInputs(features, corpus.featurizer.names, len(corpus.featurizer.heroes))
        torch.set_num_threads(cpu_budget())

    def train(
        self, train: NDArray[np.bool_], held_out: NDArray[np.bool_], seed: int, report: Callable[[str], None]
    ) -> TorchNet:
        """The net at the epoch of its best AUC on the held-out states. It is on the CPU, and takes unscaled inputs."""
        with self._device.naming_faults():
            return self._train(np.flatnonzero(train), held_out, seed, report).cpu()

    def _train(
        self, rows: NDArray[np.intp], held_out: NDArray[np.bool_], seed: int, report: Callable[[str], None]
    ) -> TorchNet:
        settings, device = self._settings, self._device.tensors
        torch.manual_seed(seed)
        shuffler = np.random.default_rng(seed)
        mean, spread = (moment.to(device) for moment in self._moments(rows))
        net = TorchNet([self.inputs.width, *settings.hidden], settings.dropout).to(device)
        optimizer = torch.optim.SGD(net.parameters(), settings.learning_rate, settings.momentum)
        batches = max(1, min(settings.batches_an_epoch, len(rows) // settings.min_batch))
        best, best_auc, best_epoch = _unscaled(net, mean, spread), -1.0, 0
        for epoch in range(settings.max_epochs):
            report(f"epoch {epoch + 1}")
            for batch in np.array_split(shuffler.permutation(rows), batches):
                batch.sort()
                inputs = self.inputs.tensor(self._corpus.matrix.take(batch, axis=1)).to(device).sub_(mean).div_(spread)
                labels = torch.from_numpy(self._corpus.labels[batch]).to(device)
                optimizer.zero_grad()
                loss = torch.nn.functional.binary_cross_entropy_with_logits(net(inputs), labels)
                torch.autograd.backward(loss)
                optimizer.step()
            candidate = _unscaled(net, mean, spread)
            raw = self.raw_scores(candidate, np.flatnonzero(held_out))
            if not np.isfinite(raw).all():
                break
            tally = Tally().add(torch.from_numpy(raw).sigmoid().numpy(), self._corpus.labels[held_out])
            if (auc := tally.quality().auc or 0.5) > best_auc:
                best, best_auc, best_epoch = candidate, auc, epoch
            elif epoch - best_epoch >= PATIENCE:
                break
        return best

    def raw_scores(self, net: TorchNet, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        device = next(net.parameters()).device
        return np.concatenate([net.raw_scores(inputs.to(device)) for inputs in self._inputs_of(rows)])

    def _inputs_of(self, rows: NDArray[np.intp]) -> Iterator[torch.Tensor]:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            yield self.inputs.tensor(self._corpus.matrix.take(rows[start : start + _ROWS_AT_ONCE], axis=1))

    def _moments(self, rows: NDArray[np.intp]) -> tuple[torch.Tensor, torch.Tensor]:
        """Each input's mean and spread. One that never varies gets an infinite spread, and so no weight."""
        sums = torch.zeros(2, self.inputs.width, dtype=torch.float64)
        for inputs in map(torch.Tensor.double, self._inputs_of(rows)):
            sums += torch.stack([inputs.sum(0), inputs.square().sum(0)])
        mean, squares = sums / len(rows)
        spread = (squares - mean**2).clamp(min=0).sqrt()
        return mean.float(), torch.where(spread > 1e-5, spread, torch.inf).float()


def _unscaled(net: TorchNet, mean: torch.Tensor, spread: torch.Tensor) -> TorchNet:
    """A copy for serving, with the scaling of its inputs folded into the first layer."""
    served = copy.deepcopy(net).eval()
    weights = served.state_dict()
    weights["layers.0.weight"] /= spread
    weights["layers.0.bias"] -= weights["layers.0.weight"] @ mean
    return served
