"""What the wheel holds. `make test-install` installs it, which takes longer."""

import os
import sys
from zipfile import ZipFile

from psytrans.opencl import devices


def test_the_wheel_holds_the_whole_package_and_its_commands(distributions):
    checkout = distributions.checkout
    files = (path for path in (checkout / "psytrans").rglob("*") if path.is_file())
    wanted = {str(path.relative_to(checkout)) for path in files if path.suffix != ".pyc"}
    assert {"psytrans/py.typed", "psytrans/cmake/PsytransConfig.cmake"} < wanted
    with ZipFile(distributions.wheel) as wheel:
        names = wheel.namelist()
        commands = wheel.read(next(name for name in names if name.endswith("entry_points.txt")))
    assert {name for name in names if ".dist-info/" not in name} == wanted
    assert commands.split()[1::3] == [b"psytrans", b"psytransfc"]


def test_the_loader_is_told_of_pips_driver_unless_the_user_has_chosen(tmp_path, monkeypatch):
    record = tmp_path / "lib/python/site-packages/intel_opencl_rt-1.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Name: intel-opencl-rt\nVersion: 1\n")
    (record / "RECORD").write_text("../../libintelocl.so,,\n")
    (tmp_path / "lib/libintelocl.so").touch()
    devices.all_devices()  # The loader reads its settings once, so it never sees these.
    monkeypatch.setattr(sys, "path", [str(record.parent)])
    for chosen in ({}, {"OCL_ICD_VENDORS": "mine"}, {"OCL_ICD_FILENAMES": "mine"}):
        monkeypatch.setattr(os, "environ", dict(chosen))
        devices.all_devices()
        assert os.environ == (chosen or {"OCL_ICD_FILENAMES": str(tmp_path / "lib/libintelocl.so")})
