"""INCLUDE and #include."""

import pytest

import psytrans
from psytrans import psyir as ir
from psytrans.errors import GenerationError, SourceError
from psytrans.fortran import Project

USER = "subroutine s(k)\n{line}\nreal :: own\na(k) = own\nend\n"


@pytest.mark.parametrize("place", ["sizes.h", "lib/sizes.h"])
@pytest.mark.parametrize("line", ["include 'sizes.h'", '#  include "sizes.h"'])
def test_declarations_are_read_and_never_written(read, line, place):
    tree = read(USER.format(line=line), files={place: "parameter (n = 4)\nreal*8 a(n)\n"})
    array = tree.walk(ir.ArrayReference)[0].symbol
    assert (array.datatype.rank, array.datatype.element.kind) == (1, 8)
    assert "real*8" not in psytrans.write(tree, reformat=True)
    with pytest.raises(GenerationError):
        array.declarations[0].detach()


def test_an_include_file_has_the_form_of_the_file_that_includes_it(read):
    files = {"c.h": "C a comment\n      common /c/ a(3),\n     &  b\n      include 'd.h'\n"}
    files["d.h"] = "      save /c/\n"
    tree = read("      subroutine s\n      INCLUDE 'c.h'\n      b = 1\n      end\n", "s.f", files)
    symbol = tree.walk(ir.Assignment)[0].lhs.symbol
    assert symbol.is_known
    assert symbol.has("common")


def test_an_unread_include_makes_unknown_what_it_could_change(read):
    tree = read(USER.format(line="include 'absent.h'"))
    table = tree.children[0].symbol_table
    assert not any(table.lookup(name).is_known for name in ("a", "k", "own"))
    assert table.unknown_sources() == ["absent.h"]


def test_an_unread_include_may_hide_the_hosts_names_or_hold_statements(read):
    tree = read("module m\nreal x\ncontains\nsubroutine s\ninclude 'a.h'\nx = 1\nend\nend\n")
    include, assignment = tree.walk(ir.Routine)[0]
    assert isinstance(include, ir.Include)
    assert not include.was_read
    assert not assignment.lhs.symbol.is_known


def test_a_standard_header_hides_only_its_own_names(read):
    table = (
        read("subroutine s\ninclude 'mpif.h'\nk = mpi_comm_world\nend\n").children[0].symbol_table
    )
    assert table.lookup("k").is_known
    assert not table.lookup("mpi_comm_world").is_known


def test_included_statement_functions_are_declarations(read):
    tree = read("subroutine s(y)\ninclude 'f.h'\ny = f(y)\nend\n", files={"f.h": "f(x) = 2*x\n"})
    (assignment,) = tree.children[0]
    assert isinstance(assignment.rhs.routine.symbol.declarations[0], ir.StatementFunction)


def test_included_statements_and_routines_are_seen(read):
    files = {"body.h": "x = sin(2)\n", "more.h": "real function sin(i)\nsin = i\nend function\n"}
    text = 'subroutine s(x)\ninclude "body.h"\ncontains\n#include "more.h"\nend\n'
    (call,) = read(text, files=files).walk(ir.Call)
    assert call.ancestor(ir.Include).was_read
    assert call.get_callees()[0].location.path.endswith("more.h")


def test_a_header_defines_macros_and_may_be_guarded(read):
    files = {"a.h": '#ifndef A_H\n#define A_H\n#include "a.h"\n#endif\n#define N 2\n'}
    tree = read('#include "a.h"\nsubroutine s\n#if N == 1\nx = 1\n#endif\nend\n', files=files)
    assert "N" in tree.conventions.macros
    assert not tree.walk(ir.Assignment)


@pytest.mark.parametrize("line", ["include '{}'\n", '#include "{}"\n'])
def test_a_cycle_is_an_error_with_its_place(folder, line):
    files = {"a.h": line.format("b.h"), "b.h": "\t\n" + line.format("a.h")}
    root = folder(files | {"p.F90": line.format("a.h") + "end\n"})
    with pytest.raises(SourceError, match=r"b\.h:2: 'a\.h' ends up including itself"):
        Project().read(root / "p.F90")


def test_includes_that_multiply_are_refused(folder):
    files = {f"{n}.h": f'#include "{n + 1}.h"\n' * 2 + "!\n" * 5000 for n in range(30)}
    root = folder(files | {"p.F90": '#include "0.h"\nend\n'})
    with pytest.raises(SourceError, match="lines are included"):
        Project().read(root / "p.F90")


@pytest.mark.parametrize(("name", "value"), [('"n.h"', "1"), ("<n.h>", "2")])
def test_only_a_quoted_header_is_looked_for_beside_the_file(read, name, value):
    files = {"n.h": "parameter (n = 1)\n", "lib/n.h": "parameter (n = 2)\n"}
    tree = read(f"program p\n#include {name}\ninteger k\nend\n", files=files)
    table = tree.children[0].symbol_table
    assert table.lookup("n").initial_value.value == value
