"""What must hold of each reader, whatever bytes it is given: a result, or a located message."""

import json
import os
import re
from collections.abc import Callable
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psytrans
from psytrans import psyir as ir
from psytrans import transformations
from psytrans.config import DEFAULTS_FILE, load_config
from psytrans.errors import PsytransError
from psytrans.fortran import Project
from psytrans.gocean.grid import Grid
from psytrans.tools.record import Recording

ROOT = Path(__file__).parents[2]
SEEDS = Path(__file__).with_name("seeds")
#: What the logs were recorded from.
MODEL = SEEDS / "logged.f90"
#: Stands between a GOcean kernel and its algorithm, so that one input holds both.
DIVIDER = b"! The algorithm\n"


class Target(NamedTuple):
    #: Called with the input and an empty folder.
    check: Callable[[bytes, Path], None]
    seeds: Callable[[], list[bytes]]
    #: The packages whose coverage guides the search.
    guides: tuple[str, ...]


@contextmanager
def located(place):
    """Let an error pass if the user can mend it, and its message starts with this pattern."""
    try:
        yield
    except PsytransError as error:
        if not re.match(place, str(error)):
            raise AssertionError(f"no place is given: {error}") from error


def saved(path, content):
    path.write_bytes(content)
    return path


def under(folder):
    return re.escape(f"{folder}{os.sep}")


def stays_in_folder(content):
    """An input must not make the reader open the machine's other files."""
    return not re.search(rb"""["'<]\s*(/|\.\./)""", content) or b"include" not in content.lower()


def inspect(node):
    """Ask a node what a script may ask of it."""
    str(node.location)
    if isinstance(node, ir.CodeBlock):
        node.get_symbol_names()
    if isinstance(node, ir.TypeDefinition):
        node.find_component("x")
    if isinstance(node, ir.Assignment):
        str(node.rhs.datatype)
    for symbol in node.symbol_table.symbols if isinstance(node, ir.Scope) else ():
        str([symbol.datatype, symbol.shape, symbol.initial_value, symbol.interface])


def check_fortran(content, path):
    if not stays_in_folder(content):
        return
    saved(path.with_name("common.h"), b"#define N 3\n      integer shared\n")
    with located(under(path.parent)):
        tree = Project(defines={"ON": "1", "OFF": None}).read(saved(path, content))
        for node in tree.walk(ir.Node, declarations=True):
            inspect(node)
        assert psytrans.write(tree).encode("utf-8", "surrogateescape") == content
        psytrans.write(tree, reformat=True)
        assert psytrans.write(tree.copy()) == psytrans.write(tree)


def check_config(content, folder):
    with located(under(folder)):
        Grid(load_config(saved(folder / "site.cfg", content)))


def check_gocean(content, folder):
    if not stays_in_folder(content):
        return
    kernel, _, algorithm = content.partition(DIVIDER)
    saved(folder / "kernel.f90", kernel)
    with located(under(folder)):
        config = load_config(SEEDS / "gocean.cfg")
        layer = psytrans.read_gocean(saved(folder / "model.f90", algorithm), config=config)
        psytrans.write(layer)
        psytrans.write(layer.algorithm)


def check_log(content, folder):
    path, tree = saved(folder / "steps.json", content), psytrans.read(MODEL)
    with located(under(folder)):
        recording = Recording.read(path)
        assert psytrans.diff(path, path) == []
        other = saved(folder / "other.json", log_seeds()[0])
        "\n".join(psytrans.diff(path, other)).encode("utf-8", "surrogateescape")
        psytrans.replay(tree, recording)
    is_untouched = not any(step.outcome == "applied" for step in tree.log)
    with located(re.escape(str(MODEL))):
        assert psytrans.write(tree) == MODEL.read_text() or not is_untouched


def files(*patterns):
    paths = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    return [path.read_bytes() for path in paths if path.stat().st_size < 1200]


def free_seeds():
    return files("tests/fuzz/seeds/*.[fF]90", "tests/*/cases/**/*.[fF]90", "examples/**/*.[fF]90")


def fixed_seeds():
    return files("tests/fuzz/seeds/*.[fF]", "tests/*/cases/**/*.[fF]")


def config_seeds():
    return [re.sub(rb"#.*\n", b"", DEFAULTS_FILE.read_bytes()), *files("tests/fuzz/seeds/*.cfg")]


def gocean_seeds():
    return files("tests/fuzz/seeds/*.x90")


@cache
def log_seeds():
    """The log of each automatic schedule, and one for each transformation that fits the model."""
    trees = []
    for schedule in ("fuse", "openmp", "opencl"):
        trees.append(psytrans.read(MODEL))
        psytrans.schedule(trees[-1], schedule)
    for kind in transformation_classes():
        tree = psytrans.read(MODEL)
        for node in tree.walk((ir.Routine, ir.Statement)):
            try:
                kind().apply(node)
            except (PsytransError, NotImplementedError):
                continue
            trees.append(tree)
            break
    logs = [psytrans.record(tree) for tree in trees]
    for log in logs:
        log["steps"] = [step for step in log["steps"] if step["outcome"] == "applied"]
    return [json.dumps(log).encode() for log in logs]


def transformation_classes():
    found = (getattr(transformations, name) for name in transformations.__all__)
    base = transformations.Transformation
    return [kind for kind in found if isinstance(kind, type) and issubclass(kind, base)]


READER = ("psytrans.fortran", "psytrans.psyir")
TARGETS = {
    "free": Target(lambda data, folder: check_fortran(data, folder / "a.F90"), free_seeds, READER),
    "fixed": Target(lambda data, folder: check_fortran(data, folder / "a.F"), fixed_seeds, READER),
    "config": Target(check_config, config_seeds, ("psytrans.config", "psytrans.gocean.grid")),
    "gocean": Target(check_gocean, gocean_seeds, ("psytrans.gocean",)),
    "log": Target(check_log, log_seeds, ("psytrans.tools", "psytrans.transformations.base")),
}
