"""The generator: read Fortran, run a script on it, and write the result."""

import argparse
import runpy
import sys
from pathlib import Path

import psytrans
from psytrans.compat import psyclone_imports
from psytrans.fortran import Project


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="psytrans")
    parser.add_argument("file")
    parser.add_argument("-s", "--script", type=Path)
    parser.add_argument("-o", dest="output", type=Path)
    parser.add_argument("-I", "--include", action="append", default=[])
    parser.add_argument("--reformat", action="store_true")
    options = parser.parse_args(arguments)
    tree = Project(options.include).read(options.file)
    if options.script:
        sys.path.insert(0, str(options.script.resolve().parent))
        with psyclone_imports():
            runpy.run_path(str(options.script))["trans"](tree)
    content = psytrans.write(tree, reformat=options.reformat).encode("utf-8", "surrogateescape")
    if options.output:
        options.output.write_bytes(content)
    else:
        sys.stdout.buffer.write(content)
    return 0
