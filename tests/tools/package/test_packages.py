"""The packages, as a user meets them outside the checkout. A git URL gives the last commit."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
TUNE = "--arch gfx950 --problems list.csv --format csv"
CONSUME = "-d cktune.db 16 64 64"


def shell(command, folder, **variables):
    """As on a machine with no GPU and no checkout."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("CKTUNE_")}
    variables = kept | {"CKTUNE_RUNTIME": "none"} | {name: str(x) for name, x in variables.items()}
    words = ["bash", "-euo", "pipefail", "-c", command]
    return subprocess.check_output(words, cwd=folder, env=variables, text=True)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    (folder / "tiny.csv").write_text("dtype,m,n,k\nbf16,64,4096,1024\n")
    words = [folder, "--problems", folder / "tiny.csv", "gfx950"]
    subprocess.run([ROOT / "tools/package", *words], check=True)
    return folder


@pytest.fixture(scope="module")
def prefix(packages):
    """The tarball, unpacked far from the prefix that it was configured for."""
    shell("mkdir moved && tar -xf cktune-*.tar.gz -C moved --strip-components 1", packages)
    return packages / "moved"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "list.csv").write_text("dtype,m,n,k\nbf16,16,64,64\n")
    return tmp_path


@pytest.fixture
def consumer(home, prefix):
    shutil.copytree(prefix / "share/doc/cktune/examples", home / "source")
    shutil.copy(Path(__file__).parent / "consumer/CMakeLists.txt", home / "source")
    shell(f"{prefix}/bin/cktune {TUNE}", home)
    return home


def field(packages, name, key):
    (deb,) = packages.glob(f"{name}_*.deb")
    return set(re.findall(r"(?:^|, )([^\s,]+)", shell(f"dpkg-deb -f {deb} {key}", packages)))


def test_no_package_is_made_without_a_named_database(packages, tmp_path):
    words = [ROOT / "tools/package", tmp_path, "--problems", packages / "tiny.csv", "sm_90"]
    variables = os.environ | {"CKTUNE_NVRTC": str(tmp_path / "missing.so")}
    done = subprocess.run(words, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "found no compiler for sm_90; install CUDA" in done.stderr
    assert "the database of sm_90 could not be built" in done.stderr
    assert not list(tmp_path.iterdir())


def test_no_deb_depends_on_a_compiler_and_the_tuners_recommends_one(packages):
    libraries = {"libc6", "libsqlite3-0", "libzstd1"}
    assert field(packages, "libcktune", "Depends") == libraries
    assert field(packages, "libcktune", "Recommends") == set()
    assert field(packages, "cktune", "Depends") == libraries | {"libcktune"}
    assert field(packages, "cktune", "Recommends") == {"clang-22", "lld-22"}


def on_a_copy_of_this_system(command, folder):
    """Whatever the command installs goes into overlays, which no other process sees."""
    overlays = (
        "mkdir layers; mount -t tmpfs tmpfs layers; for top in usr etc var; do"
        " mkdir layers/$top{,.work};"
        " mount -t overlay -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work"
        " overlay /$top; done; export PATH=/usr/sbin:/usr/bin"
    )
    private = 'unshare --mount bash -euo pipefail -c "$SCRIPT"'
    try:
        shell(private, folder, SCRIPT=overlays)
    except subprocess.CalledProcessError:
        pytest.skip("installing a .deb into an overlay needs root and mount namespaces")
    return shell(f"rmdir layers; {private}", folder, SCRIPT=f"{overlays}; {command}")


def test_the_library_deb_alone_serves_an_unlisted_shape_to_a_cmake_project(packages, prefix, home):
    shutil.copytree(prefix / "share/doc/cktune/examples", home / "source")
    shutil.copy(Path(__file__).parent / "consumer/CMakeLists.txt", home / "source")
    printed = on_a_copy_of_this_system(
        f"dpkg -i {packages}/libcktune_*.deb; test ! -e /usr/bin/cktune;"
        "cmake -S source -B build; cmake --build build --target with_cktune;"
        "build/with_cktune 77 3000 1000",
        home,
    )
    assert "nearest match" in printed


def test_the_debs_upgrade_the_single_package_and_tune(packages, home):
    """Release 0.1.0 had the files of both in the package cktune."""
    (home / "single/DEBIAN").mkdir(parents=True)
    (home / "single/DEBIAN/control").write_text(
        "Package: cktune\nVersion: 0.1.0\nArchitecture: all\nMaintainer: none\nDescription: all\n"
    )
    printed = on_a_copy_of_this_system(
        f"for deb in {packages}/*.deb; do dpkg -x $deb single; done;"
        "dpkg-deb -Znone -b single single.deb; dpkg -i --no-triggers single.deb;"
        f"dpkg -i --no-triggers --auto-deconfigure {packages}/*.deb; cktune {TUNE};"
        "dpkg --purge --no-triggers cktune;"
        "dpkg-query -Wf '${Package} ${Status}\n' '*cktune'; ls /usr/share/cktune",
        home,
    )
    assert "estimated,emulated" in printed
    assert printed.endswith("\nlibcktune install ok installed\ngfx950.db\n")


@pytest.mark.parametrize("source", ["{packages}/*.whl", f"git+file://{ROOT}"], ids=["wheel", "git"])
def test_pip_installs_the_program_and_the_library(source, packages, home):
    shell(
        f"{sys.executable} -m venv .; bin/pip -q install {source.format(packages=packages)}", home
    )
    assert "estimated,emulated" in shell(f"bin/cktune {TUNE}", home)
    code = (
        "import cktune; row = cktune.Row(dict(dtype='bf16', m=16, n=64, k=64));"
        "print(cktune.Library('cktune.db').bind_target('gfx950').lookup(row.problem()).match)"
    )
    assert shell(f'bin/python -c "{code}"', home) == "exact\n"
    twice = "bin/python -W always -c 'import cktune; cktune.Library(); cktune.Library()' 2>&1"
    lookup = f"bin/cktune lookup {TUNE} 2>&1 || true"
    for command in (twice, lookup, "bin/cktune verify --renew 2>&1 || true"):
        advice = re.findall("no prebuilt database .*prebuilt_ARCH", shell(command, home))
        assert len(advice) == source.startswith("git")
    assert list(home.glob("lib/*/site-packages/cktune/py.typed"))
    # The PyTorch that runs these tests finds the installed package by its entry point.
    (site,) = home.glob("lib/*/site-packages")
    code = "import torch; torch.ones(2, 2) @ torch.ones(2, 2)"
    asked = {"PYTHONPATH": site, "CKTUNE_ENABLE": "1", "CKTUNE_SUMMARY": "1"}
    assert "1 left to PyTorch" in shell(f'{sys.executable} -c "{code}" 2>&1', home, **asked)


@pytest.mark.parametrize("way", ["find_package", "FetchContent"])
def test_a_cmake_project_links_either_library(way, consumer, prefix):
    options = f"-DCMAKE_PREFIX_PATH={prefix}"
    if way == "FetchContent":
        options = f"-DCKTUNE_GIT=file://{ROOT} -DCKTUNE_TAG=$(git -C {ROOT} rev-parse HEAD)"
    shell(f"cmake -S source -B build {options} && cmake --build build -j $(nproc)", consumer)
    for program in ("with_cktune", "with_cktune_static"):
        assert "exact match" in shell(f"build/{program} {CONSUME}", consumer)


def test_pkg_config_names_the_header_and_the_library(consumer, prefix):
    (libraries,) = (path.parent for path in prefix.rglob("pkgconfig"))
    command = f"cc source/*.c $(pkg-config --cflags --libs cktune) -ldl -lm && ./a.out {CONSUME}"
    paths = {"PKG_CONFIG_PATH": libraries / "pkgconfig", "LD_LIBRARY_PATH": libraries}
    assert "exact match" in shell(command, consumer, **paths)


def test_each_package_serves_an_unlisted_shape_and_passes_its_selftest(packages, prefix, home):
    (home / "list.csv").write_text("dtype,m,n,k\nbf16,77,3000,1000\n")
    shell(f"for file in {packages}/*.deb; do dpkg -x $file deb; done", home)
    shell(f"{sys.executable} -m venv wheel; wheel/bin/pip -q install {packages}/*.whl", home)
    missing = dict.fromkeys(["CKTUNE_HIPRTC", "CKTUNE_CLANG"], prefix / "nothing")
    for folder in (prefix, "deb/usr", "wheel"):
        assert ",nearest" in shell(f"{folder}/bin/cktune lookup {TUNE}", home, **missing)
        assert " 0 failed" in shell(f"{folder}/bin/cktune selftest", home)


def test_the_shared_library_exports_only_its_own_and_links_no_gpu_runtime(prefix):
    (library,) = prefix.rglob("libcktune.so")
    symbols = shell(f"nm --dynamic --defined-only --format just-symbols {library}", prefix).split()
    assert "cktune_lookup" in symbols
    assert [name for name in symbols if not name.startswith("cktune_")] == []
    dynamic = shell(f"readelf --dynamic {library}", prefix)
    assert "soname: [libcktune.so.0]" in dynamic
    assert not re.search("hip|cuda|nvrtc", dynamic)


def test_devices_says_how_to_get_what_is_missing(prefix):
    missing = dict.fromkeys(["CKTUNE_HIPRTC", "CKTUNE_NVRTC", "CKTUNE_CLANG"], prefix / "nothing")
    printed = shell("bin/cktune devices 2>&1", prefix, **missing)
    for advice in (
        "no GPU is present",
        "install ROCm 6.4",
        "install CUDA",
        "install clang-22",
    ):
        assert advice in printed


def test_the_man_page_has_each_commands_options(prefix):
    page = shell("groff -man -ww -Tascii -P-cbou share/man/man1/cktune.1 2>&1", prefix)
    assert "warning" not in page
    assert re.search(r"\n +db pack\n.*\n +--max-kernels N\n +keep the N", page, re.DOTALL)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("de", "describe devices"),
        ("db me", "merge"),
        ("--total", "--total-budget"),
        ("db pack --max", "--max-bytes --max-kernels"),
        ("lookup --format ''", "csv json table"),
        ("lookup --db ''", ""),
        ("db merge ''", ""),
    ],
)
def test_bash_completes_commands_options_and_choices(typed, offered, prefix):
    script = (
        "set +eu +o pipefail; source share/bash-completion/completions/cktune;"
        f"COMP_WORDS=(bin/cktune {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1));"
        '_cktune bin/cktune "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
    )
    assert shell(script, prefix).strip() == offered
