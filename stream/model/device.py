"""Chooses what a model runs on, and names that device's faults."""

import ctypes
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hearthcast.schemas.errors import DeviceError, DeviceFaultError, DeviceMemoryError, HearthcastError

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

_FIRST_GPU = "cuda:0"
_MIN_CAPABILITY = (8, 0)


@dataclass(frozen=True)
class Device:
    name: str
    place: str
    """As torch names it."""
    triton: bool
    """Whether Triton's kernels do the scoring. Under its interpreter, they run on CPU tensors."""

    @property
    def tensors(self) -> "torch.device":
        import torch

        return torch.device(self.place)

    @property
    def is_cuda(self) -> bool:
        return self.place == _FIRST_GPU

    def memory_bytes(self) -> int:
        """The GPU memory that this process holds, for all its models. CUDA's own context is not counted."""
        if not self.is_cuda:
            return 0
        import torch

        return torch.cuda.memory_reserved(self.place)

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            if not self.triton:
                raise
            import torch

            cause = str(error).partition("\n")[0]
            # Only torch's allocator has an error type for this. CUDA and Triton just say so.
            if isinstance(error, torch.OutOfMemoryError) or "out of memory" in cause:
                raise DeviceMemoryError(f"{self.name} is out of memory; free some, or pass --device cpu") from error
            raise DeviceFaultError(f"{self.name} failed: {cause}; start again, or pass --device cpu") from error


CPU = Device("cpu", "cpu", triton=False)


def choose_device(choice: str) -> Device:
    """`cuda` is the first GPU that CUDA_VISIBLE_DEVICES leaves, and `auto` is that if it can be used."""
    if choice not in ("auto", "cpu", "cuda"):
        raise HearthcastError(f"the device must be auto, cpu or cuda, not {choice}")
    device = CPU
    if choice == "cuda" or (choice == "auto" and _torch_finds_a_gpu()):
        try:
            device = _working_gpu()
        except DeviceError as error:
            if choice == "cuda":
                raise DeviceError(f"--device cuda: {error}") from None
            log.warning("Not using the GPU: %s", error)
    log.info("Device: %s", device.name)
    return device


def _has_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _torch_finds_a_gpu() -> bool:
    """Torch takes seconds to load, which a machine without NVIDIA's driver is spared."""
    if not _has_driver():
        return False
    import torch

    return torch.cuda.is_available()


def _working_gpu() -> Device:
    import torch

    if torch.version.cuda is None:
        raise DeviceError(f"torch {torch.__version__} was built without CUDA; install a CUDA build")
    if not torch.cuda.is_available():
        raise DeviceError("torch finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES, or pass --device cpu")
    try:
        card = torch.cuda.get_device_properties(_FIRST_GPU)
    # Some faults of CUDA's start have a type of their own.
    except Exception as error:
        raise DeviceError(f"CUDA did not start: {error}") from error
    if (card.major, card.minor) < _MIN_CAPABILITY:
        raise DeviceError(f"{card.name} has compute capability {card.major}.{card.minor}, and Triton needs 8.0")
    device = Device(card.name, _FIRST_GPU, triton=True)
    _rehearse(device)
    return device


def _rehearse(device: Device) -> None:
    """Loading the starter model compiles every kernel, records and replays every graph, and checks their scores."""
    from hearthcast.stream.model.folder import load_model

    try:
        load_model(device=device)
    except ImportError as error:
        raise DeviceError(f"Triton, which comes with torch on Linux only, cannot be imported: {error}") from None
    # The compiler, the cache, ptxas and the driver each fail with a type of their own.
    except Exception as error:
        raise DeviceError(
            f"a trial of the starter model failed ({error}); it needs free GPU memory, a C compiler, Python's headers"
            " and a TRITON_CACHE_DIR that it can write"
        ) from error
