"""Programs that tempt a transformation to change their answer.

A case's first lines name the transformation, and say whether it `applies`, is `refused`, or may do
`either`. The script `apply_everywhere.py` tries it on every target in the routine `work`.
"""

import re
import shlex
from pathlib import Path

import pytest
from support import run_fortran

from psytrans.cli import main

HERE = Path(__file__).parent


@pytest.mark.parametrize("case", sorted(HERE.glob("cases/*.f90")), ids=lambda path: path.stem)
def test_the_answer_is_kept(case, tmp_path, monkeypatch):
    original = case.read_text()
    header = dict(re.findall(r"(?m)^! (transform|expect|flags): *(.*)", original))
    result, count = tmp_path / "result.f90", tmp_path / "count.txt"
    monkeypatch.setenv("TRAP_TRANSFORM", header["transform"])
    monkeypatch.setenv("TRAP_COUNT_FILE", str(count))
    arguments = ["-s", HERE / "apply_everywhere.py", "-o", result, case]
    assert main([*shlex.split(header.get("flags", "")), *map(str, arguments)]) == 0

    is_applied = int(count.read_text()) > 0
    if header["transform"] != "none" and header["expect"] != "either":
        assert is_applied == (header["expect"] == "applies")
    if not is_applied:
        assert result.read_text() == original
        return
    before, after = (run_fortran(tmp_path, {case.name: t}) for t in (original, result.read_text()))
    assert before.strip()
    assert after == before
