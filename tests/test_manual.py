"""The commands and code in the README and docs/ run, and what they link to exists.

A page's blocks run in order in one folder. An `output` block has lines that were just printed.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import make_reference
import numpy as np
import pytest

import psytrans

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

#: The example that a page's file names refer to, if it is not the tutorial.
FOLDERS = {"build-systems.md": "builds", "gocean.md": "gocean"}
#: What stands for a placeholder, and what keeps a command short.
SUBSTITUTES = {
    "LIBRARY...": "library/metadata.f90 library/ranks.F90 library/fields.f90",
    "PSYTRANS_PROFILE=1 ./model": "PSYTRANS_COMPILER=gfortran PSYTRANS_OPTS=--opencl "
    "psytransfc model.f90 main.f90 -o model; PSYTRANS_PROFILE=1 ./model",
    "mpirun ": "mpirun --allow-run-as-root --oversubscribe ",
    "psytrans tune ": "psytrans tune --budget 0 ",
    "budget=120": "budget=0",
    "cmake -S . -B build -DCMAKE": "cmake -S . -B other -DPsytrans_DIR=$(psytrans cmake) -DCMAKE",
}
#: Commands that set up a machine or run this suite.
NOT_RUN = re.compile(r"^(make (demo|test|bench|docs)|\. \.venv|PSYTRANS_FUZZ).*", re.MULTILINE)

#: The names that fragments of Python take for granted.
PRELUDE = """
from pathlib import Path
import numpy as np
import psytrans
from psytrans.psyir import Call, Loop
from psytrans.transformations import *

tracer = start = np.ones((66, 66), order="F")
tree = psytrans.read("model.f90")
"""
PRELUDES = {
    "dumps.md": 'model = psytrans.load("model.f90")',
    "fusion.md": 'statements = psytrans.read("smooth.f90").find("smooth").children[:]\n'
    "loop = statements[0]",
    "calls.md": 'call = psytrans.read("src/ocean.f90", ["src"]).walk(Call)[1]',
    "loops.md": 'first, second = psytrans.read("ahead.f90").walk(Loop)',
}
#: What a page's scripts are run on, if not model.f90.
SCRIPT_INPUTS = {
    "command-line.md": "ocean.f90",
    "loops.md": "pair.f90",
    "openacc.md": "smooth.f90",
    "offloading.md": "pair.f90",
}
SCRIPT = """from psytrans.transformations import ChunkLoopTrans
def trans(psyir):
    for loop in psyir.loops()[-1:]:
        ChunkLoopTrans().apply(loop)
"""
FILES = {
    "script.py": SCRIPT,
    "my script.py": "def trans(psyir):\n    print(psyir.name)\n",
    "my.cfg": "[psytrans]\nfuse = false\n",
    "ahead.f90": "subroutine s(t, b)\nreal t(9), b(9)\ndo i = 1, 8\nt(i) = 1\nend do\n"
    "do i = 1, 8\nb(i) = t(i + 1)\nend do\nend\n",
    "pair.f90": "subroutine s(t)\nreal t(9, 9)\ndo j = 1, 9\ndo i = 1, 9\nt(i, j) = 1\nend do\n"
    "end do\ndo j = 1, 9\nend do\nend\n",
}


def blocks(page):
    return re.findall(r"^```(sh|python|output)\n(.*?)^```", page.read_text(), re.M | re.S)


def furnish(folder, page):
    shutil.copytree(EXAMPLES / "tutorial", folder)
    shutil.copytree(EXAMPLES / FOLDERS.get(page.name, "tutorial"), folder, dirs_exist_ok=True)
    shutil.copytree(EXAMPLES / "gocean", folder / "examples/gocean")
    shutil.copy(EXAMPLES / "match_schedule/smooth.f90", folder)
    if page.name not in FOLDERS:
        (folder / "src").mkdir()
        for place in (folder, folder / "src"):
            for name in ("ocean.f90", "physics.f90"):
                shutil.copy(EXAMPLES / "opencl" / name, place)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    if page.name == "running-from-python.md":
        np.savez(folder / "in.npz", n=2, steps=1, tracer=np.ones((4, 4)))
    else:
        np.savez(folder / "in.npz", nx=4, ny=4, nsteps=1, dt=0.1, u=np.eye(4))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda page: page.name)
def test_a_page_s_commands_and_code_run(tmp_path, page):
    folder, printed = tmp_path / "work", ""
    program = PRELUDE + PRELUDES.get(page.name, "")
    furnish(folder, page)
    for language, text in blocks(page):
        for old, new in SUBSTITUTES.items():
            text = text.replace(old, new)
        if language == "output":
            assert [line for line in text.splitlines() if line.strip() not in printed] == []
            continue
        if language == "sh":
            command = ["bash", "-e", "-c", NOT_RUN.sub("", text)]
        elif "def trans(" in text:
            (folder / "block.py").write_text(text)
            source = SCRIPT_INPUTS.get(page.name, "model.f90")
            command = ["psytrans", "-s", "block.py", "-I", "src", source]
        else:
            calls = "".join(f"{name}()\n" for name in re.findall(r"^def (test_\w+)", text, re.M))
            program += f"\n{text}{calls}"
            command = [sys.executable, "-c", program]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
        printed = done.stdout + done.stderr
        assert done.returncode == 0, f"{text}\n{printed}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_reference_is_what_make_docs_writes():
    assert make_reference.PAGE.read_text() == make_reference.page()


def test_every_option_is_described():
    assert re.findall(r".*\|  \|$", make_reference.page(), re.MULTILINE) == []


def test_the_readme_shows_what_is_really_written():
    before, after = re.findall(r"```fortran\n(.*?)```", PAGES[0].read_text(), re.S)
    tree = psytrans.parse(f"subroutine s(n, u, v)\nreal(8) :: u(n), v(n), flux(n-1)\n{before}end\n")
    psytrans.schedule(tree, "openmp")
    assert after in psytrans.write(tree)
