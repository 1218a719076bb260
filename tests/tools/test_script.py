"""The modules that a script imports are its own."""

import sys

import psytrans

SCRIPT = """\
import os, sys
sys.path.insert(0, os.path.dirname(__file__) + "/../common")
from helpers import names
def trans(psyir):
    psyir.find("work").name = names.NEW
"""


def test_helpers_in_another_folder_are_dependencies_and_are_not_shared(tmp_path):
    path = list(sys.path)
    for project in ("one", "two"):
        files = {
            "src/model.f90": "subroutine work\nend\n",
            "src/script.py": SCRIPT,
            "common/helpers/names.py": f"NEW = {project!r}",
        }
        source, script, helper = paths = [tmp_path / project / name for name in files]
        for file, text in zip(paths, files.values(), strict=True):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        result = psytrans.transform(source, script=script)
        assert f"subroutine {project}" in result.text
        assert set(result.dependencies) == {source, script, helper}
    assert sys.path == path
