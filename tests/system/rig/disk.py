"""A small ext4 file system under a host's state directory, which can fill up and lose power."""
import fcntl
import os
import struct
import subprocess

from .host import Host

STATE = "/var/lib/coord"
_EXT4_IOC_SHUTDOWN = 0x8004587D
_NO_LOG_FLUSH = 2


class Disk:
    def __init__(self, host: Host, megabytes: int = 64) -> None:
        self.host, self._image = host, host.directory / "disk.img"
        subprocess.run(["mkfs.ext4", "-q", "-m0", "-b4096", self._image, f"{megabytes}M"], check=True,
                       capture_output=True)
        self.mount()

    def mount(self) -> None:
        """Restarts the daemon on this disk. Do it again after each boot."""
        self.host.stop_daemon()
        device = subprocess.check_output(["losetup", "--find", "--show", self._image], text=True).strip()
        try:
            number = os.stat(device).st_rdev
            self.host.run(f"mknod /dev/state b {os.major(number)} {os.minor(number)} && "
                          f"mount /dev/state {STATE}")
        finally:
            subprocess.run(["losetup", "--detach", device], check=True)  # takes effect with the unmount
        self.host.start_daemon()

    def fill(self) -> None:
        self.host.run(f"dd if=/dev/zero of={STATE}/filler bs=4k; sync {STATE}/filler; "
                      f"! dd if=/dev/zero bs=4k >>{STATE}/filler")

    def free(self) -> None:
        self.host.path(f"{STATE}/filler").unlink()

    def lose_power(self) -> None:
        """Nothing more reaches the disk, not even the file system's journal."""
        directory = os.open(self.host.path(STATE), os.O_RDONLY | os.O_DIRECTORY)
        try:
            # The machine's own file system must never get this.
            assert os.major(os.fstat(directory).st_dev) == 7, "not a loop device"
            assert os.fstat(directory).st_dev == os.stat(self.host.path("/dev/state")).st_rdev
            fcntl.ioctl(directory, _EXT4_IOC_SHUTDOWN, struct.pack("I", _NO_LOG_FLUSH))
        finally:
            os.close(directory)
