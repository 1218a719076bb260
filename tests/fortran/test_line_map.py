"""The map from written lines to the user's."""

import re
import subprocess
from pathlib import Path

import pytest
from workload import WORKLOADS

import psytrans
from psytrans import psyir as ir
from psytrans.emit import write_mapped
from psytrans.fortran import parse_statements
from psytrans.transformations import (
    ArraySyntax2LoopsTrans,
    InlineTrans,
    KernelModuleInlineTrans,
    OMPParallelLoopTrans,
    OpenCLTrans,
)

CASES = sorted(Path(__file__).parents[1].glob("*/cases/**/*.[fF]90"))


def lines_of(tree, text, **options):
    """The user's chief line for each written line that holds some text."""
    mapped = write_mapped(tree, **options)
    assert mapped.text == psytrans.write(tree, **options)
    numbers = [n for n, line in enumerate(mapped.text.split("\n"), 1) if text in line]
    return [mapped.origin(number).line for number in numbers]


@pytest.mark.parametrize("parsed", [False, True])
def test_an_unchanged_file_maps_each_line_to_itself(parsed):
    paths = [*CASES, *(workload / "kernel.f90" for workload in WORKLOADS)]
    for path in paths:
        tree = psytrans.read(path)
        if parsed:
            tree.walk(ir.Node, declarations=True)
        mapped = write_mapped(tree)
        assert len(mapped.origins) == path.read_bytes().count(b"\n")
        for number, text in enumerate(mapped.text.split("\n"), 1):
            if text.strip():
                assert mapped.origin(number) == (str(path), number), text


MODEL = """
    subroutine work(a, b, n)
      integer :: n, i
      real :: a(n), b(n)

      a = b + &
          1
      do i = 1, n; b(i) = 2*a(i)
      end do
    end
    """


def test_new_loops_and_directives_map_to_the_statements_that_they_serve(read):
    tree = read(MODEL)
    ArraySyntax2LoopsTrans().apply(tree.walk(ir.Routine)[0])
    for loop in tree.walk(ir.Loop):
        OMPParallelLoopTrans().apply(loop)
    assert lines_of(tree, "idx1") == [1, 5, 5]
    assert lines_of(tree, "!$omp") == [5, 5, 7, 7]
    assert lines_of(tree, "end do") == [5, 8]
    assert lines_of(tree, "end do", reformat=True) == [5, 8]


def test_launches_map_to_their_loops_and_kernel_text_to_nothing(read):
    tree = read(MODEL)
    OpenCLTrans().apply(tree.walk(ir.Routine)[0])
    assert lines_of(tree, "%launch") == [5, 7]
    mapped = write_mapped(tree)
    assert mapped.origin(len(mapped.origins) - 1) is None
    assert mapped.origin(0) is mapped.origin(10**6) is None


def test_lines_keep_their_places_when_settled_groups_are_dropped(read):
    text = "program p\n#ifdef A\nk = 1\n#else\nk = 1\n#endif\nk = 2\nprint *, k\nend\n"
    tree = read(text, defines={"A": None})
    assert lines_of(tree, "k = ") == [3, 5, 7]
    tree.walk(ir.Assignment)[1].detach()
    assert lines_of(tree, "print") == [8]


def test_lines_keep_their_places_among_merged_variants(read):
    text = (
        "program p\n#ifdef A\ndo i = 1, 9\n#else\ndo i = 1, 3\n#endif\nk = 5\nend do\nk = 5\nend\n"
    )
    tree = read(text)
    for loop in tree.walk(ir.Loop):
        loop.loop_body.addchild(parse_statements("k = 0", loop.scope.symbol_table)[0], 0)
    assert lines_of(tree, "do i") == [3, 5]
    assert lines_of(tree, "k = 5") == [7, 9]
    assert lines_of(tree, "k = 0") == [7, 7]


def test_a_compilers_error_is_traced_to_the_file_that_it_came_from(read, tmp_path):
    other = "module m\ncontains\nsubroutine s(x)\nreal :: x\n\nx = .true. + x\nend\nend module\n"
    text = "module n\nuse m\ncontains\nsubroutine t(y)\ncall s(y)\nend\nend module\n"
    tree = read(text, files={"lib/m.f90": other})
    KernelModuleInlineTrans().apply(tree.walk(ir.Call)[0])
    InlineTrans().apply(tree.walk(ir.Call)[0])
    mapped = write_mapped(tree)
    (tmp_path / "out.f90").write_text(mapped.text.replace("use m", ""))
    done = subprocess.run(
        ["gfortran", "-c", "out.f90"], cwd=tmp_path, capture_output=True, text=True
    )
    blamed = {mapped.origin(int(n)) for n in re.findall(r"out\.f90:(\d+)", done.stderr)}
    assert blamed == {(str(tmp_path / "lib/m.f90"), 6)}
