"""`make run` and its fellows, on machines made of stand-ins. Nothing is installed."""

import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from conformance.hardware import find_machine
from tests.helpers import ROOT
from tools.__main__ import main
from tools.environments import InstallError
from tools.wheels import choose

OLD_BANNER = "| NVIDIA-SMI 570.86.10    Driver Version: 570.86.10    CUDA Version: {}     |"
NEW_BANNER = "| NVIDIA-SMI 610.43.02    KMD Version: 610.43.02    CUDA UMD Version: {}     |"
ROCMINFO = (
    "  Name:      AMD EPYC 9654\n  Name:      {0}    \n      Name:      amdgcn-amd-amdhsa--{0}:sramecc+:xnack-\n"
    "      Name:      amdgcn-amd-amdhsa--gfx9-4-generic\n"
)
PYTORCH = "--index-url https://download.pytorch.org/whl/"
AMD = "https://stable.repo.amd.com/rocm/whl-next/"
PINNED = "torch==2.13.0 tensorflow jax"
#: Python, pip and conformance in one. It logs each call, fails those that match $FAIL, and makes environments.
PROGRAM = """
echo "$0 $*${ROCM_HOME:+ with $ROCM_HOME}" >>log
case "$*" in
  $FAIL) exit "${STATUS:-1}" ;;
  '-m venv'*) for venv; do :; done; mkdir -p "$venv/bin"; : >"$venv/pyvenv.cfg"; cp "$0" "$venv/bin/python" ;;
esac
"""


class Host:
    def __init__(self, root):
        self.root = root

    def file(self, name, text=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def program(self, name, body):
        path = self.file(name, f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    def nvidia(self, banner, capability="9.0"):
        self.program("bin/nvidia-smi", f"if [ $# = 0 ]; then echo '{banner}'; else echo '{capability}'; fi")

    def amd(self, release=None, architecture="gfx942", home="opt/rocm"):
        self.file("dev/kfd")
        if release:
            self.file(f"{home}/.info/version", f"{release}-66\n")
            self.program(f"{home}/bin/rocminfo", f"echo '{ROCMINFO.format(architecture)}'")
            self.program(f"{home}/bin/hipcc", "")

    def make(self, *arguments):
        self.file("log")
        return main(arguments, self.root)

    def calls(self, word=""):
        return [line for line in (self.root / "log").read_text().splitlines() if word in line]

    def installed(self):
        """What pip was first asked for in each environment."""
        pairs = [line.split("/bin/python -m pip install --quiet ") for line in reversed(self.calls("-m pip"))]
        return {venv.removeprefix(".venv/"): text.removeprefix(f"--editable {ROOT}").strip() for venv, text in pairs}


@pytest.fixture
def host(tmp_path, monkeypatch):
    host = Host(tmp_path)
    python, *_ = (host.program(name, PROGRAM) for name in ("bin/python", ".venv/bin/python", ".venv/bin/conformance"))
    for tool in ("mkdir", "cp", "touch"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    for name in ("ROCM_HOME", "ROCM_PATH", "FAIL", "STATUS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setattr("tools.wheels.sys", SimpleNamespace(version_info=(3, 12)))
    monkeypatch.chdir(tmp_path)
    return host


def test_a_machine_with_no_gpu_has_one_environment_with_the_pin(host):
    host.program("bin/nvidia-smi", "echo 'No devices were found'; exit 6")
    assert host.make("run") == 0
    assert host.installed() == {".venv": PINNED}
    targets = "--target=torch:cpu --target=tensorflow:cpu --target=jax:cpu"
    assert host.calls("bin/conformance") == [
        f".venv/bin/conformance run --tier smoke --html conformance-report.html {targets}"
    ]


@pytest.mark.parametrize(
    ("banner", "capability", "torch", "major"),
    [
        (OLD_BANNER.format("13.0"), "9.0", "torch", 13),
        (NEW_BANNER.format("13.3"), "12.0", "torch", 13),
        (NEW_BANNER.format("14.0"), "[N/A]", "torch", 13),
        (OLD_BANNER.format("12.4"), "8.0", f"torch {PYTORCH}cu126", 12),
        (OLD_BANNER.format("12.8"), "10.0", f"torch {PYTORCH}cu128", 12),
        (OLD_BANNER.format("13.0"), "9.0\n7.0", f"torch {PYTORCH}cu126", 12),
    ],
)
def test_nvidia(host, banner, capability, torch, major):
    host.nvidia(banner, capability)
    host.amd()  # The processor's own graphics.
    assert host.make("install") == 0
    assert host.installed() == {
        "torch": torch,
        "cupy": f"cupy-cuda{major}x[ctk]",
        "tensorflow": "tensorflow[and-cuda]",
        "jax": f"jax[cuda{major}]",
    }


@pytest.mark.parametrize(("release", "folder", "build"), [("7.2.4", "7.2.4", "7.2"), ("7.0.0", "7.0", "7.0")])
def test_amd_with_rocm_7(host, release, folder, build):
    host.amd(release)
    assert host.make("run") == 0
    assert host.installed() == {
        "torch": f"torch {PYTORCH}rocm{build}",
        "cupy": "cupy-rocm-7-0",
        "tensorflow": f"tensorflow-rocm>=2.15 --find-links https://repo.radeon.com/rocm/manylinux/rocm-rel-{folder}/",
        "jax": "jax[rocm7-local]>=0.10.2",
    }
    assert host.calls("--target=cupy:rocm")[0].endswith(f"--python .venv/cupy/bin/python with {host.root}/opt/rocm")


@pytest.mark.parametrize(("release", "devices"), [(None, "device-gfx1201,device-gfx90a"), ("10.1.0", "device-gfx942")])
def test_amd_with_wheels_that_bring_rocm(host, capsys, release, devices):
    host.amd(release)
    for node, number in enumerate((0, 90010, 120001)):
        host.file(f"sys/class/kfd/kfd/topology/nodes/{node}/properties", f"simd_count 4\ngfx_target_version {number}\n")
    assert host.make("run") == 0
    assert host.installed() == {
        "torch": f"torch[{devices}] --index-url {AMD}",
        "jax": f"jax[rocm10]>=0.12.2 --extra-index-url {AMD}",
    }
    cupy, tensorflow = capsys.readouterr().err.splitlines()
    assert "pip install cupy-rocm-7-0" in cupy
    assert "container image rocm/tensorflow" in tensorflow


def test_rocm_6_in_a_folder_of_the_users(host, monkeypatch, capsys):
    host.amd("7.2.0")
    host.amd("6.4.1", home="modules/rocm")
    monkeypatch.setenv("ROCM_PATH", str(host.root / "modules/rocm"))
    assert host.make("install") == 0
    assert (host.installed()["torch"], set(host.installed())) == (f"torch {PYTORCH}rocm6.4", {"torch", "tensorflow"})
    assert "container image rocm/jax" in capsys.readouterr().err
    assert host.make("install", "--targets", "torch:gpu", "jax:gpu") == 3


@pytest.mark.parametrize("default", [None, "7.13"])
def test_rocm_in_therocks_folders(host, capsys, default):
    for release in ("7.9", "7.13", "7.14"):
        host.amd(f"{release}.0", home=f"opt/rocm/core-{release}")
    if default:
        (host.root / "opt/rocm/core").symlink_to(f"core-{default}")
    assert host.make("install") == 0
    found = "7.13.0 in {}/opt/rocm/core." if default else "7.14.0 in {}/opt/rocm/core-7.14."
    assert f"(gfx942), with ROCm {found.format(host.root)}" in capsys.readouterr().out
    assert host.installed()["jax"] == "jax[rocm7-local]>=0.10.2"


def test_under_wsl_an_amd_card_is_one_that_rocminfo_lists(host):
    host.file("dev/dxg")
    host.file("opt/rocm/.info/version", "7.2.1")
    host.program("opt/rocm/bin/rocminfo", "exit 1")
    assert find_machine(root=host.root).platform == "cpu"
    host.program("opt/rocm/bin/rocminfo", f"[ $HSA_ENABLE_DXG_DETECTION = 1 ] && echo '{ROCMINFO.format('gfx1201')}'")
    machine = find_machine(root=host.root)
    assert (machine.platform, machine.architectures, machine.release) == ("rocm", ("gfx1201",), (7, 2, 1))
    assert choose("torch", machine).variables == {"HSA_ENABLE_DXG_DETECTION": "1"}


@pytest.mark.parametrize(("release", "python", "needed"), [("7.2.0", (3, 10), "3.11"), ("10.1.0", (3, 11), "3.12")])
def test_jax_on_rocm_names_the_python_that_it_needs(host, monkeypatch, capsys, release, python, needed):
    host.amd(release)
    monkeypatch.setattr("tools.wheels.sys.version_info", python)
    assert host.make("install") == 0
    assert "jax" not in host.installed()
    assert f"needs Python {needed} or later, as in: make run PYTHON=python{needed}" in capsys.readouterr().err


def test_jax_on_python_3_10_takes_cuda_12(host, monkeypatch):
    host.nvidia(OLD_BANNER.format("13.0"))
    monkeypatch.setattr("tools.wheels.sys.version_info", (3, 10))
    assert host.make("install") == 0
    assert host.installed()["jax"] == "jax[cuda12]"


def test_cupy_needs_hipcc(host, capsys):
    host.amd("7.1.0", home="opt/rocm-7.1.0")
    (host.root / "opt/rocm-7.1.0/bin/hipcc").unlink()
    assert host.make("install") == 0
    assert set(host.installed()) == {"torch", "tensorflow", "jax"}
    assert "hipcc" in capsys.readouterr().err


@pytest.mark.parametrize(("banner", "advice"), [(OLD_BANNER.format("11.8"), "FRAMEWORKS="), ("", "WHEELS=cpu")])
def test_a_driver_that_no_wheel_fits(host, capsys, banner, advice):
    host.file("dev/nvidia0")
    host.nvidia(banner)
    assert (host.make("run"), host.calls()) == (3, [])
    assert f"make run {advice}" in capsys.readouterr().err


def test_one_gate_and_one_report_over_all_runs(host, monkeypatch):
    host.nvidia(NEW_BANNER.format("13.3"))
    monkeypatch.setenv("FAIL", "[rg][ua][nt]*")
    assert host.make("run", "--tier", "standard") == 1
    names = ("torch", "cupy", "tensorflow", "jax")
    files = [f"conformance-results-{name}.jsonl.gz" for name in names]
    assert [line.removeprefix(".venv/bin/conformance ") for line in host.calls("bin/conformance")] == [
        *(
            f"run --tier standard --out {file} --target={name}:cuda --python .venv/{name}/bin/python"
            for name, file in zip(names, files, strict=True)
        ),
        f"gate {' '.join(files)} --html conformance-report.html",
    ]


@pytest.mark.parametrize(("step", "said"), [("*tensorflow-rocm*", "rocm/tensorflow"), ("run*tensorflow*", "doctor")])
def test_a_framework_that_fails_stops_no_other_and_is_not_green(host, monkeypatch, capsys, step, said):
    host.amd("7.2.0")
    monkeypatch.setenv("FAIL", step)
    monkeypatch.setenv("STATUS", "3")
    assert host.make("run") == 3
    (gate,) = host.calls(" gate ")
    assert ("results-jax" in gate, "tensorflow" in gate) == (True, False)
    assert said in capsys.readouterr().err
    monkeypatch.delenv("FAIL")
    assert host.make("run") == 0
    assert "tensorflow" in host.calls(" gate ")[0]


def test_an_environment_is_made_afresh_only_when_its_wheels_change(host):
    host.nvidia(OLD_BANNER.format("12.8"))
    host.make("install")
    assert (host.make("install"), host.calls()) == (0, [])
    host.nvidia(OLD_BANNER.format("13.0"))
    host.make("install")
    assert host.calls("venv --clear .venv/torch")
    assert not host.calls("tensorflow")


def test_overrides(host):
    host.nvidia(OLD_BANNER.format("13.0"))
    host.make("run", "--wheels", "cpu")
    assert (host.installed(), len(host.calls("--target=jax:cpu"))) == ({".venv": PINNED}, 1)
    host.make("run", "--frameworks", "--pre", "torch", "-f", "wheels")
    assert host.installed() == {".venv": "--pre torch -f wheels"}
    host.make("run", "--frameworks")
    assert host.installed() == {".venv": ""}
    with pytest.raises(InstallError, match="no GPU for rocm"):
        host.make("run", "--wheels", "rocm")
    with pytest.raises(InstallError, match="names no framework"):
        host.make("run", "--targets", "banana:gpu")


def test_two_cudnn_releases_are_refused(host):
    for name in ("nvidia_cudnn_cu12-9.10.2", "nvidia_cudnn_cu13-9.20.0"):
        host.file(f".venv/lib/python3.12/site-packages/{name}.dist-info/METADATA")
    for _ in range(2):
        with pytest.raises(InstallError, match=r"cu12-9\.10\.2 and nvidia_cudnn_cu13"):
            host.make("run", "--frameworks", "torch", "tensorflow[and-cuda]")


def test_bench_and_witnesses_run_in_each_frameworks_environment(host):
    host.nvidia(OLD_BANNER.format("13.0"))
    assert host.make("witnesses", "--targets", "PyTorch:gpu", "cupy:gpu", "torch-a-gap") == 0
    assert host.calls("-m tests") == [
        ".venv/torch/bin/python -m tests.witnesses PyTorch:gpu torch-a-gap",
        ".venv/cupy/bin/python -m tests.witnesses cupy:gpu",
    ]
    assert host.make("bench") == 0
    modules = ("runs torch:gpu", "speed torch:gpu", "workarounds torch:gpu", "commands", "marker", "judging", "watch")
    assert host.calls() == [f".venv/torch/bin/python -m bench.{module}" for module in modules]


MAKE = shutil.which("make")


@pytest.mark.skipif(not MAKE, reason="needs make")
def test_the_makefile(host):
    def make(*arguments):
        host.file("log")
        command = [MAKE, "-f", ROOT / "Makefile", "VENV=mine", f"PYTHON={sys.executable}", *arguments]
        subprocess.run(command, env={"PATH": os.environ["PATH"]}, check=True)
        return [line.partition(" ")[2] for line in host.calls()]

    host.file("pyproject.toml")
    host.program("mine/bin/conformance", PROGRAM)
    os.utime("mine/bin/conformance", (0, 0))
    assert make("report")[:2] == ["-m venv mine", "-m pip install --quiet --editable ."]
    assert host.calls("-m tools") == [
        f"mine/bin/python -m tools.{name}" for name in ("releases --table-only", "tables")
    ]
    assert make() == ["-m tools run --venv mine --tier smoke --targets"]
    assert make("bench", "WHEELS=rocm", "TARGET=jax:gpu", "FRAMEWORKS='jax[a]' b") == [
        "-m tools bench --venv mine --tier smoke --wheels rocm --targets jax:gpu --frameworks jax[a] b"
    ]
    assert make("run", "FRAMEWORKS=")[0].endswith("--frameworks")
    host.file("mine/.frameworks")
    pinned, dry_run = "-m tools install --venv mine --wheels cpu", "-m tests.rocm_dry_run"
    assert make("rocm-dry-run") == [pinned, "-m pip install --quiet --editable .[dev]", dry_run]
    assert make("rocm-dry-run") == [pinned, dry_run]
