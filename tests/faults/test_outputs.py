"""Outputs that cannot be written, or must not be. Nothing is lost, and nothing is left."""

import os
import shutil
import signal
import sys

import pytest

from psytrans.cli import main

GOCEAN = "psytrans -api gocean -d ocean/kernels -I ocean/library ocean/shallow.f90"
RUN = "psytrans run model.f90 --routine work --inputs in.npz"
#: Each command, with the name of a file that it can write.
WRITERS = {
    "psytrans model.f90 --fuse -o {}": "out.f90",
    "psytrans model.f90 --fuse --record {}": "out.json",
    "psytrans model.f90 --fuse --dump ir --dump-file {}": "out.txt",
    "psytrans model.f90 --fuse -o /dev/null --depfile {}": "out.d",
    f"{GOCEAN} -opsy {{}}": "out.f90",
    "psytrans runtime -o {}": "out.f90",
    "psytrans explain model.f90 --html {}": "out.html",
}
PRINTERS = [
    "psytrans model.f90",
    "psytrans runtime",
    "psytrans explain model.f90",
    "psytrans explain model.f90 --html -",
    "psytrans diff model.f90 plain.f90",
    "psytrans --help",
    "psytrans verify plain.f90 --fuse",
    GOCEAN,
]


@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk_leaves_the_old_output(site, command):
    name = WRITERS[command]
    (site.folder / name).write_text("old")
    message = site.fails(command.format(name), size_limit=20)
    assert f"{name}: cannot be written: File too large" in message


def test_a_full_disk_fails_each_file_of_many(site):
    message = site.fails("psytrans --out-dir out/deep model.f90 plain.f90", size_limit=20)
    assert "0 written, 0 unchanged, 2 failed" in message


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("psytrans --out-dir out model.f90", 0),
        ("psytrans verify plain.f90 --fuse", 20),
        ("psytrans verify plain.f90 --fuse", 200_000),
        ("psytrans tune plain.f90 --fuse", 20),
        ("psytrans plain.f90 --fuse --log-file /dev/full", None),
    ],
)
def test_no_room_for_work_files_is_not_an_internal_error(site, command, limit):
    message = site.fails(command, size_limit=limit)
    assert any(cause in message for cause in ("too large", "No usable temp", "No space")), message


def test_a_run_that_filled_the_disk_gets_no_verdict(site, monkeypatch, capsys):
    full = shutil.disk_usage(site.folder)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: full)
    assert main(["verify", str(site.folder / "plain.f90"), "--fuse"]) == 1
    assert "No space left on device" in capsys.readouterr().err


def test_no_standard_output_is_needed_to_write_a_file(site):
    site(["sh", "-c", '"$0" -m psytrans plain.f90 -o out.f90 >&-', sys.executable])
    assert (site.folder / "out.f90").exists()


def test_a_full_disk_under_the_compiler(site):
    variables = {"PSYTRANS_OPTS": "--openmp"}
    message = site.fails("psytransfc -fopenmp -c plain.f90", size_limit=20, variables=variables)
    assert "plain.f90: cannot be written" in message


def test_a_full_disk_loses_no_source_that_a_build_script_saves_over(site):
    script = (
        "import psytrans\ntry: psytrans.transform('plain.f90', schedule='fuse').save('plain.f90')"
    )
    script += "\nexcept psytrans.PsytransError as error: raise SystemExit(error)"
    assert "cannot be written" in site.fails([sys.executable, "-c", script], size_limit=20)


@pytest.mark.parametrize("command", PRINTERS)
def test_standard_output_that_is_full_or_closed(site, command):
    with open("/dev/full", "w") as full:
        assert "No space left on device" in site.fails(command, stdout=full)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        assert site.fails(command, -signal.SIGPIPE, stdout=pipe) == ""


@pytest.mark.parametrize(
    "command",
    [
        "psytrans model.f90 -o out.f90",
        "psytrans model.f90 --log-file out.log",
        "psytrans --out-dir out model.f90",
        f"{RUN} --outputs out.npz",
        "psytrans verify plain.f90 --fuse --keep out",
        "psytrans tune plain.f90 --fuse --budget 600",
        "psytransfc -fopenmp -c plain.f90",
    ],
)
def test_a_read_only_folder(site, command):
    site.folder.chmod(0o555)
    message = site.fails(command, variables={"PSYTRANS_OPTS": "--openmp"})
    assert "cannot be written: Permission denied" in message


def test_sources_in_a_read_only_folder_can_be_checked(site):
    site.folder.chmod(0o555)
    assert "agree" in site("psytrans verify model.f90 --openmp --driver main.f90").stdout


@pytest.mark.parametrize(
    "command",
    [
        *(command for command in WRITERS if "model" in command),
        "psytrans model.f90 --fuse --log-file {}",
        f"{RUN} --outputs {{}}",
        "psytrans tune model.f90 --openmp --budget 0 -o {}",
    ],
)
@pytest.mark.parametrize("victim", ["model.f90", "sizes.f90", "site.cfg"])
def test_an_output_that_is_a_link_to_an_input(site, command, victim):
    (site.folder / "link.json").symlink_to(victim)
    before = site.contents()
    process = site.start(command.format("link.json"))
    process.wait()
    assert process.returncode in (1, 2)
    assert "overwrite" in site.finish(process, process.returncode).stderr
    assert site.contents() == before


def test_a_log_is_not_added_to_a_hard_link_to_the_source(site):
    (site.folder / "run.log").hardlink_to(site.folder / "plain.f90")
    assert "overwrite" in site.fails("psytrans plain.f90 --fuse --log-file run.log", 2)


@pytest.mark.parametrize("flag", ["--depfile", "--log-file", "--record", "--dump ir --dump-file"])
def test_a_flag_whose_file_was_forgotten_does_not_take_a_source(site, flag):
    assert "main.f90" in site.fails(f"psytrans -o out.f90 {flag} main.f90 plain.f90", 2)


@pytest.mark.parametrize("flag", ["-oalg", "-opsy"])
def test_a_kernel_is_not_overwritten(site, flag):
    assert "overwrite" in site.fails(f"{GOCEAN} {flag} ocean/kernels/flux_mod.f90")


@pytest.mark.parametrize("flags", ["-c -o plain.f90", "-o ./plain.f90 -shared"])
def test_the_compiler_does_not_write_over_the_source_that_it_no_longer_sees(site, flags):
    variables = {"PSYTRANS_OPTS": "--openmp"}
    assert "plain.f90" in site.fails(f"psytransfc -fopenmp {flags} plain.f90", variables=variables)
