"""Loop devices that the kernel frees once nothing has them open or mounted."""

import errno
import fcntl
import os
import struct
from pathlib import Path
from typing import BinaryIO

from . import LabError

_LOOP_CTL_GET_FREE = 0x4C82
_LOOP_CONFIGURE = 0x4C0A
_LO_FLAGS_AUTOCLEAR = 4
# struct loop_config, of which only `fd` and `info.lo_flags` are set.
_CONFIG = struct.Struct("=I56xI240x")
_ATTEMPTS = 100


class LoopDevice:
    """Stays this process's, and keeps its number, until `close` or the process's end."""

    def __init__(self, backing: BinaryIO) -> None:
        try:
            self._handle = _attach(backing)
        except OSError as error:
            raise LabError(f"cannot make a loop device: {error}") from error
        self.path = Path(self._handle.name)
        self.number = os.fstat(self._handle.fileno()).st_rdev

    def close(self) -> None:
        self._handle.close()


def _attach(backing: BinaryIO) -> BinaryIO:
    """One call binds the file and sets autoclear, so no kill can come between the two."""
    config = _CONFIG.pack(backing.fileno(), _LO_FLAGS_AUTOCLEAR)
    for _ in range(_ATTEMPTS):
        with Path("/dev/loop-control").open("rb", buffering=0) as control:
            index = fcntl.ioctl(control, _LOOP_CTL_GET_FREE)
        device = Path(f"/dev/loop{index}").open("r+b", buffering=0)  # noqa: SIM115
        try:
            fcntl.ioctl(device, _LOOP_CONFIGURE, config)
        except OSError as error:
            device.close()
            # Busy means that another process took this one first.
            if error.errno != errno.EBUSY:
                raise
        else:
            return device
    raise OSError(errno.EBUSY, "other processes took every free one first")
