"""Each way to install psytrans, tried outside the checkout. `make test-install` runs these."""

import os
import shutil
import sys

import pytest

ANSWER = " 0.0000 0.2500 0.5000 0.2500 0.0000\n"
PEAK = "peak 0.3361, total 2.1225"


@pytest.fixture
def site(site, distributions, commands, monkeypatch):
    """The examples, with the commands of `env`, which is not there yet."""
    shutil.copytree(distributions.checkout / "examples", site.folder / "examples")
    own = [str(commands), os.path.dirname(sys.executable)] * (sys.prefix != sys.base_prefix)
    others = [folder for folder in os.get_exec_path() if folder not in own]
    monkeypatch.setenv("PATH", os.pathsep.join([str(site.folder / "env/bin"), *others]))
    monkeypatch.setenv("PSYTRANS_CACHE_DIR", str(site.folder / "cache"))
    monkeypatch.delenv("PYTHONPATH")
    yield site
    shutil.rmtree(site.folder / "env", ignore_errors=True)


def pip_install(site, requirement):
    site(f"{sys.executable} -m venv env && env/bin/pip install '{requirement}'")


def try_the_main_job(site, driver=""):
    """Run kernels from Python, and from a program that each kind of build has made."""
    package = site("python -c 'import psytrans; print(psytrans.__path__[0])'").strip()
    assert package.startswith(str(site.folder / "env"))
    assert os.path.isfile(f"{package}/py.typed")
    assert driver in site("psytrans devices").partition("* ")[2].splitlines()[0]
    assert PEAK in site("python examples/api.py")
    assert "complete" in site("psytrans completion bash")

    sources = " ".join(
        f"examples/builds/src/{n}.f90" for n in ["stencils", "heat", "report", "main"]
    )
    site(f"psytransfc {sources} -o model", PSYTRANS_OPTS="--opencl")
    site('cmake -S examples/builds -B b -DSCHEDULE=opencl -DPsytrans_DIR="$(psytrans cmake)"')
    site("cmake --build b")
    for program in ("./model", "b/model"):
        printed = site(program, PSYTRANS_OFFLOAD="always", PSYTRANS_PROFILE="1")
        assert ANSWER in printed
        assert "advance_new_kernel" in printed
        assert driver in printed


@pytest.mark.parametrize("kind", ["wheel", "sdist"])
def test_a_distribution(site, distributions, kind):
    pip_install(site, getattr(distributions, kind))
    try_the_main_job(site)


def test_a_git_url(site, distributions):
    shutil.copytree(distributions.checkout, site.folder / "clone", symlinks=True)
    commit = "git -c user.name=test -c user.email=test@example.invalid commit -qm psytrans"
    site(f"cd clone && git init -q && git add psytrans *.toml *.py README.md LICENSE && {commit}")
    pip_install(site, f"git+file://{site.folder}/clone")
    try_the_main_job(site)


def test_the_cpu_extra(site, distributions, monkeypatch):
    pip_install(site, f"{distributions.wheel}[cpu]")
    monkeypatch.setenv("OPENCL_VENDOR_PATH", str(site.folder / "no-other-driver"))
    assert "Intel(R) OpenCL" in site("psytrans devices")
    assert PEAK in site("python examples/api.py")
    # The settings that docs/installing.md gives for Fortran programs.
    lib = str(site.folder / "env/lib")
    monkeypatch.setenv("LIBRARY_PATH", lib)
    monkeypatch.setenv("LD_LIBRARY_PATH", lib)
    monkeypatch.setenv("OCL_ICD_FILENAMES", f"{lib}/libintelocl.so")
    try_the_main_job(site, "Intel(R) OpenCL")
    assert site("ldd model b/model").count(f"{lib}/libOpenCL") == 2


def test_the_conda_environment(site, distributions, monkeypatch):
    conda = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    assert conda, "this test needs micromamba, mamba or conda"
    yes = "--yes" * (conda != "conda")
    site(f"{conda} env create {yes} -p $PWD/env -f {distributions.checkout}/environment.yml")
    # As activating it would.
    monkeypatch.setenv("CONDA_PREFIX", str(site.folder / "env"))
    try_the_main_job(site, "Portable Computing Language")
    assert site("ldd model b/model").count(f"{site.folder}/env/") >= 4
