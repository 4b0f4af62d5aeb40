"""`hearthcast`, with the interpreter for a GPU. Once the file $BREAK_AT exists, it faults when it is waited for."""

import os
from pathlib import Path

import torch

from hearthcast.stream.cli import main
from hearthcast.stream.model import device
from hearthcast.stream.model.gpu import engine


class BreakableTimer(engine.Timer):
    def wait(self):
        if Path(os.environ["BREAK_AT"]).exists():
            raise torch.AcceleratorError("CUDA error: uncorrectable ECC error")
        return super().wait()


if __name__ == "__main__":
    engine.SIZES, engine.Timer = (256,), BreakableTimer
    device._working_gpu = lambda: device.Device("the interpreter", "cpu", triton=True)
    main()
