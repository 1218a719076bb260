"""One cache, shared by processes that start together, or in no state to be used."""

import numpy as np
import pytest

RUN = "psytrans run model.f90 --routine work --inputs in.npz --outputs {}.npz"


def result(site, name):
    return list(np.load(site.folder / f"{name}.npz")["a"])


def test_eight_builds_and_then_eight_programs(site):
    site("gfortran -c sizes.f90 main.f90")
    command = "psytransfc sizes.o main.o model.f90 -o program{}"
    variables = {"PSYTRANS_OPTS": "--opencl"}
    for build in [site.start(command.format(at), variables=variables) for at in range(8)]:
        site.finish(build)
    programs = [site.start(f"./program{at}") for at in range(8)]
    assert [site.finish(program).stdout for program in programs] == ["24.0\n"] * 8
    assert len(list(site.cache.glob("runtime-*"))) == 1
    assert list(site.cache.rglob("program.bc"))


def test_eight_python_hosts(site, tmp_path):
    variables = {"XDG_CACHE_HOME": str(tmp_path / "home")}
    for run in [site.start(RUN.format(at), variables=variables) for at in range(8)]:
        site.finish(run)
    assert [result(site, at) for at in range(8)] == [[3, 5, 7, 9]] * 8
    assert list(site.cache.rglob("program.bc"))


def test_a_home_that_cannot_be_written_needs_only_the_cache_folder(site, tmp_path):
    (tmp_path / "home").mkdir(0o555)
    site(RUN.format("out"), variables={"XDG_CACHE_HOME": str(tmp_path / "home")})
    assert result(site, "out") == [3, 5, 7, 9]


@pytest.mark.parametrize("command", [RUN.format("out"), "psytransfc -c sizes.f90 model.f90"])
def test_a_cache_that_cannot_be_written_is_named(site, command):
    site.cache.mkdir(0o555)
    assert "PSYTRANS_CACHE_DIR" in site(command, 1, variables={"PSYTRANS_OPTS": "--opencl"}).stderr
