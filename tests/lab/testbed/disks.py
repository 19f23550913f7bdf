"""Reservable disks: sparse files, which are block devices while a job holds them."""

import fcntl
import os
import shutil
from typing import BinaryIO

from . import commands, layout, topology
from .loop import LoopDevice
from .machine import Machine
from .topology import Disk, Node


class DiskBays:
    def __init__(self) -> None:
        self._devices: dict[Disk, LoopDevice] = {}

    def connect(self, disk: Disk) -> None:
        layout.DISKS.mkdir(exist_ok=True)
        file = layout.DISKS / disk.name
        file.touch(mode=0o600)
        with file.open("r+b") as backing:
            # A device keeps the lock until it is gone, so two never write to one file.
            commands.wait_until(lambda: _lock(backing), f"the last device of {disk.name} to go")
            backing.truncate(topology.RESERVABLE_DISK_BYTES)
            self._devices[disk] = LoopDevice(backing)

    def show(self, node: Node, machine: Machine) -> None:
        """Do udev's work for the node's connected disks."""
        for disk in node.reservable_disks:
            if device := self._devices.get(disk):
                numbers = os.major(device.number), os.minor(device.number)
                names = device.path.name, disk.by_path, disk.by_id
                machine.script(layout.GUEST / "add-disk.sh", *numbers, *names)

    def disconnect(self, node: Node) -> None:
        """The node must be off: the numbers in its /dev may go to anyone's next device."""
        for disk in node.reservable_disks:
            if device := self._devices.pop(disk, None):
                device.close()

    def erase(self) -> None:
        if layout.DISKS.exists():
            shutil.rmtree(layout.DISKS)


def _lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
