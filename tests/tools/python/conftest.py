"""Where the operators' kernels run: on the GPU, or else in the test double of HIP."""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest

import cktune
from cktune import native
from cktune.files import program_path

BUILD = Path(program_path()).resolve().parent
DOUBLE = BUILD / "hip_double/lib/libamdhip64.so.6"
DOUBLE_ARCH = "gfx950"


def server_on_double(db):
    """Copies each tensor's storage to the double, and the output's back."""
    hip = ctypes.CDLL(DOUBLE)
    pointer, size = ctypes.c_void_p, ctypes.c_size_t

    class Server(cktune.Server):
        def ordinal(self, device):
            return 0

        def launch(self, choice, problem, tensors):
            storages = {name: tensor.untyped_storage() for name, tensor in tensors.items()}
            sizes = {name: size(each.nbytes()) for name, each in storages.items()}
            sizes["workspace"] = size(choice.workspace_bytes + 1)
            copies = {name: pointer() for name in sizes}
            for name, copy in copies.items():
                assert hip.hipMalloc(ctypes.byref(copy), sizes[name]) == 0
            addresses = {"workspace": copies["workspace"].value}
            for name, storage in storages.items():
                start = storage.data_ptr()
                addresses[name] = copies[name].value + tensors[name].data_ptr() - start
                assert hip.hipMemcpyHtoD(copies[name], pointer(start), sizes[name]) == 0
            choice.launch(problem, native.buffers_at(addresses, choice.workspace_bytes))
            assert (
                hip.hipMemcpyDtoH(pointer(storages["d"].data_ptr()), copies["d"], sizes["d"]) == 0
            )
            for copy in copies.values():
                hip.hipFree(copy)

    return Server(db, own_only=True, verified="emulated", match="fallback")


def tune_for_double(problems, db):
    if not DOUBLE.exists():
        pytest.skip("there is no GPU, and the test double of HIP is not built")
    cktune.tune(problems, db, arch=DOUBLE_ARCH, compute_units=4)
    records = subprocess.check_output([program_path(), "db", "export", db], text=True)
    instances = {word for word in records.split() if word.startswith("family=")}
    os.environ.update(HIP_DOUBLE_ARCH=DOUBLE_ARCH, HIP_DOUBLE_KERNELS=str(db.parent))
    subprocess.run([BUILD / "hip_double_teach", *instances], check=True)
    return server_on_double(db)


@pytest.fixture(scope="session")
def device():
    return "cuda" if pytest.importorskip("torch").cuda.is_available() else "cpu"


@pytest.fixture(scope="session")
def server(device, tmp_path_factory):
    """Tuned for every case. A call that it cannot serve is an error."""
    from operator_cases import CASES

    from cktune.pytorch.layers import Recorder

    recorder = Recorder()
    for case in CASES.values():
        case.results(lambda *leaves, case=case: case.call(recorder, *leaves), case.draw(device))
    db = tmp_path_factory.mktemp("operators") / "cktune.db"
    if device == "cpu":
        return tune_for_double(recorder.missed_problems(), db)
    cktune.tune(recorder.missed_problems(), db, require_gpu=True, budget=1)
    return cktune.Server(db, own_only=True, match="fallback")
