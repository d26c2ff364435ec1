"""Where the library and the program are."""

import os
import sys
from pathlib import Path

Location = str | os.PathLike[str]

_PACKAGE = Path(__file__).resolve().parent


def _find(name: str, below_prefix: str, otherwise: str) -> str:
    """In $CKTUNE_BUILD, else in the wheel, else in the checkout's build, else by the system."""
    if build := os.environ.get("CKTUNE_BUILD"):
        return str(Path(build, name).absolute())
    places = (_PACKAGE / "prefix" / below_prefix / name, _PACKAGE / "../../../build" / name)
    return next((str(place) for place in places if place.is_file()), otherwise)


def library_path() -> str:
    return _find("libcktune.so", "lib", "libcktune.so.0")


def call_path_library() -> str:
    return _find("libcktune_torch.so", "lib", "libcktune_torch.so")


def program_path() -> str:
    return _find("cktune", "bin", "/usr/bin/cktune")


def prebuilt_advice() -> str | None:
    """What to tell a user whose pip installation finds no prebuilt database, or else None."""
    prefix = _PACKAGE / "prefix"
    if os.environ.get("CKTUNE_PREBUILT") == "0" or not Path(library_path()).is_relative_to(prefix):
        return None
    if any(any(base.glob("share/cktune/*.db")) for base in (prefix, Path("/usr"))):
        return None
    return (
        "no prebuilt database is installed, so only what you tune yourself is served. To get one, "
        "install a wheel that tools/package has built, or build one from source: pip install "
        '--force-reinstall SOURCE --config-settings build.targets="all;prebuilt_ARCH", where ARCH '
        "is such as gfx950 or sm_90"
    )


def program_environment() -> dict[str, str]:
    """Leads the program to the NVRTC and the ROCm that pip installed for this Python."""
    paths = [os.path.dirname(sys.executable), *os.get_exec_path()]
    return {**os.environ, "PATH": os.pathsep.join(paths), "PYTHONPATH": os.pathsep.join(sys.path)}


def pip_hip_path() -> str | None:
    """The HIP that pip installed for this Python, unless one is loaded or $ROCM_PATH names one."""
    if os.environ.get("ROCM_PATH") or b"/libamdhip64.so" in Path("/proc/self/maps").read_bytes():
        return None
    found = (
        file
        for folder in sys.path
        for package in ("_rocm_sdk_core", "torch")
        for file in sorted(Path(folder, package, "lib").glob("libamdhip64.so*"))
    )
    return next((str(file) for file in found), None)
