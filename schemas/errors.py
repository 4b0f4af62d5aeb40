"""The errors that are shown to users as a message, with no traceback."""


class HearthcastError(Exception):
    """Something that the user can put right. The message names the cause."""


class DeviceError(HearthcastError):
    """A GPU cannot do what was asked."""


class DeviceMemoryError(DeviceError):
    """The device is still usable, and less work at once may fit."""


class DeviceFaultError(DeviceError):
    """After a fault, CUDA refuses all further work in the process. So this is never worth trying again."""
