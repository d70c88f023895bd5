"""The builds that hosts can run, and the layers of their file system.

A host's root is an overlay: the image that all runs share, then a layer with coord, then its own changes."""
import contextlib
import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
from pathlib import Path
from typing import Callable, Iterable, Iterator

from .peer import SANITIZER_OPTIONS

RIG = Path(__file__).resolve().parent
TOP = RIG.parents[2]
CACHE = Path("/var/cache/coord-tests")
DIRECTORIES = {"sanitized": TOP / "build/sanitized", "optimised": TOP / "build"}
# While this file exists, a daemon from the tree is not started.
STAY_DOWN = "/run/coord-stay-down"

# It is masked, since its hold would be in every listing. Hosts that install the package themselves have it.
LEADER_GUARD = "coord-guard@coord-leader.service"

_SET_UP = f"adduser alice coord; systemctl mask {LEADER_GUARD}"
_SET_UP_TREE = f"systemd-sysusers; systemctl enable coord.service; {_SET_UP}"
_SET_UP_DEB = f"dpkg -i /coord.deb; rm /coord.deb; {_SET_UP}"
# LeakSanitizer stops the other threads with ptrace().
_SANITIZER_DROP_IN = "[Service]\nSystemCallFilter=ptrace\n"


def _run(*argv: object) -> str:
    result = subprocess.run([str(word) for word in argv], text=True, stdin=subprocess.DEVNULL,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode != 0:
        raise RuntimeError(f"{argv} failed:\n{result.stdout[-8000:]}")
    return result.stdout


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _cached(path: Path, make: Callable[[Path], object]) -> Path:
    with _locked(path.parent / ".lock"):
        if not path.exists():
            unfinished = path.with_suffix(".new")
            _run("rm", "-rf", "--one-file-system", unfinished)
            make(unfinished)
            unfinished.rename(path)
    return path


@functools.cache
def image() -> Path:
    key = _digest([RIG / "packages", RIG / "image.sh", Path("/etc/os-release")])
    return _cached(CACHE / f"image-{key}", lambda path: _run(RIG / "image.sh", path))


@functools.cache
def programs(build: str) -> Path:
    """Brings "sanitized" or "optimised" up to date, and returns the build directory."""
    with _locked(TOP / "build/.rig-lock"):
        _run(TOP / "dev", "build", build)
    return DIRECTORIES[build]


@functools.cache
def deb() -> Path:
    with _locked(TOP / "build/.rig-lock"):
        return TOP / _run(TOP / "dev", "deb").splitlines()[-1]


def _chroot(lower: Iterable[Path], layer: Path, script: str) -> None:
    """Runs a script on top of other layers, and keeps its changes in this one."""
    work, root = layer.with_suffix(".work"), layer.with_suffix(".root")
    work.mkdir()
    root.mkdir()
    options = f"volatile,lowerdir={':'.join(map(str, lower))},upperdir={layer},workdir={work}"
    _run("unshare", "--mount", "--net", "--pid", "--fork", "sh", "-ec",
         'mount -t overlay overlay -o "$1" "$2"; mount -t proc proc "$2/proc"; exec chroot "$2" sh -ec "$3"',
         "sh", options, root, script)


class Layers:
    """Makes each kind of layer once, in a directory that the caller removes."""

    def __init__(self, directory: Path, packaged: bool = False) -> None:
        """With `packaged`, a build from the tree is laid over the installed package."""
        self._directory, self._packaged = directory, packaged

    def stack(self, build: str) -> list[Path]:
        """Topmost first. `build` is "sanitized", "optimised", "deb", or "none" for a host without coord."""
        if build == "none":
            return [image()]
        lower = self.stack("deb" if self._packaged and build != "deb" else "none")
        return [_cached(self._directory / build, lambda layer: self._make(build, lower, layer)), *lower]

    def _make(self, build: str, lower: list[Path], layer: Path) -> None:
        layer.mkdir(mode=0o755)
        if build == "deb":
            shutil.copy(deb(), layer / "coord.deb")
            _chroot(lower, layer, _SET_UP_DEB)
            return

        # A real /lib in this layer would hide the image's link.
        (layer / "usr/lib").mkdir(parents=True)
        os.symlink("usr/lib", layer / "lib")
        _run("meson", "install", "-C", programs(build), "--no-rebuild", "--destdir", layer)
        write(layer / "etc/systemd/system/coord.service.d/stay-down.conf",
              f"[Unit]\nConditionPathExists=!{STAY_DOWN}\n")
        if build == "sanitized":
            environment = " ".join(f"{name}={value}" for name, value in SANITIZER_OPTIONS.items())
            write(layer / "etc/systemd/system.conf.d/sanitizers.conf",
                  f"[Manager]\nDefaultEnvironment={environment}\n")
            write(layer / "etc/systemd/system/coord.service.d/sanitizers.conf", _SANITIZER_DROP_IN)
            write(layer / "etc/systemd/system/coord@.service.d/sanitizers.conf", _SANITIZER_DROP_IN)
        _chroot(lower, layer, _SET_UP_TREE)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
