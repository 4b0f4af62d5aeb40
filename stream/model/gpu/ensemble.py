"""A model's members on a device: features in, probabilities out, and nothing that waits for the host."""

import torch

from hearthcast.stream.model.ensemble import Ensemble
from hearthcast.stream.model.gpu.forests import DeviceForests
from hearthcast.stream.model.gpu.nets import DeviceNets
from hearthcast.stream.model.mixing import Mixer


class DeviceEnsemble:
    def __init__(self, ensemble: Ensemble, device: torch.device) -> None:
        self.features, self._turn = ensemble.forests.features, ensemble.turn
        self.order = list(ensemble.forest_rows)
        """The member that each row of raw scores belongs to."""
        # The forests go first, and refuse a matrix that the nets' kernel could not take either.
        self._parts: list[DeviceForests | DeviceNets] = [DeviceForests(ensemble.forests, device)]
        for inputs, nets in ensemble.nets:
            for widths in dict.fromkeys(net.widths for net in nets.values()):
                alike = {row: net for row, net in nets.items() if net.widths == widths}
                self._parts.append(DeviceNets(inputs, list(alike.values()), device))
                self.order += alike
        members = [ensemble.members[row] for row in self.order]
        self._mix = Mixer(members, torch, lambda values: torch.from_numpy(values).to(device))

    def __call__(self, matrix: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Raw scores and probabilities. The states are a multiple of 256."""
        raw = matrix.new_empty((len(self.order), matrix.shape[1]), dtype=torch.float64)
        for part, rows in zip(self._parts, torch.split(raw, [len(part) for part in self._parts]), strict=True):
            part(matrix, rows)
        return raw, self._mix(raw, matrix[self._turn]).float()
