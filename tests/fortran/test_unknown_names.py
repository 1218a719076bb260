"""A name is known only if it means the same under every setting that is left open."""

import pytest

from psytrans import psyir as ir

LIBRARY = {
    "lib/a.f90": "module a\nreal :: x\nend module\n",
    "lib/b.f90": "module b\ninteger :: x\nend module\n",
    "lib/c.F90": "module c\nimplicit none\n#ifdef A\nreal :: x\n#endif\nend module\n",
    "lib/d.F90": "module d\n#ifdef A\nprivate\n#endif\nreal :: x\nend module\n",
    "lib/e.F90": "module e\nreal :: x\n#ifdef A\nprivate :: x\n#endif\nend module\n",
    "lib/f.F90": "module f\nprivate\nreal :: x\n#ifdef A\npublic :: x\n#endif\nend module\n",
    "lib/g.F90": "module g\nimplicit none\n#ifdef A\nprivate\nreal :: x\n#endif\nend module\n",
    "lib/h.F90": "module h\nuse a\n#ifdef A\nprivate\n#endif\nend module\n",
}


@pytest.fixture
def x(read):
    """The symbol `x` in a routine with these declarations. A bar stands for a new line."""

    def find(declarations, host="implicit none"):
        text = f"module m|{host}|contains|subroutine s|{declarations}|print *, x|end|end|"
        tree = read(text.replace("|", "\n"), files=LIBRARY)
        return tree.walk(ir.Routine)[0].children[-1].references[0].symbol

    return find


@pytest.mark.parametrize(
    ("declarations", "host"),
    [
        ("#ifdef A|real x|#endif", "implicit none|integer x"),
        ("#ifdef A|integer x|#endif", ""),
        ("#ifdef A|real x|#endif", "use b|implicit none"),
        ("#ifdef A|real x|#endif", "use absent|implicit none"),
        ("#ifdef A|use a, only: x|#endif", "implicit none|integer x"),
        ("#ifdef A|use a|#endif", "implicit none|integer x"),
        ("!$ use a", "implicit none|integer x"),
        ("use c", "implicit none|integer x"),
        ("use d", "implicit none|integer x"),
        ("use e", "implicit none|integer x"),
        ("use f", "implicit none|integer x"),
        ("use h", "implicit none|integer x"),
        ("use d", ""),
        ("#ifdef A|save|#endif|real x", "implicit none"),
        ("#ifdef A|use a|#else|use b|#endif", "implicit none"),
        ("#ifdef A|use a|#else|use absent|#endif", "implicit none"),
        ("#ifdef A|use a, only: x|#else|real x|#endif", "implicit none"),
        ("#ifdef A|real, parameter :: x = 1|#else|real, parameter :: x = 2|#endif", ""),
        ("#ifdef A|real x(2)|#else|real x(0:1)|#endif", ""),
        ("#ifdef A|real, pointer :: x|#else|real x|#endif", ""),
        ("real x|#ifdef A|save x|#endif", ""),
        ("#ifdef A|implicit integer (x)|#endif", ""),
        ("use absent", "implicit none|real x"),
    ],
)
def test_a_name_whose_meaning_varies_is_unknown(x, declarations, host):
    assert not x(declarations, host).is_known


@pytest.mark.parametrize(
    ("declarations", "host"),
    [
        ("#ifdef A|real x|#endif", "implicit none"),
        ("#ifdef A|real(4) x(3)|#else|real(8) x(3)|#endif", "integer x"),
        ("#ifdef A|real x|#else|#error needs A|#endif", "integer x"),
        ("#ifdef A|use a|#endif", "implicit none"),
        ("#ifdef A|use a|#else|use a|#endif", "integer x"),
        ("use c", "implicit none"),
        ("#ifdef A|implicit integer (y)|#endif", ""),
        ("use absent, only: y", "real x"),
        ("use mpi|!$ use omp_lib", "real x"),
        ("use absent|real x", ""),
        ("!$ real :: y, &|!$ & x", "implicit none"),
    ],
)
def test_a_name_with_one_meaning_is_known(x, declarations, host):
    assert x(declarations, host).is_known


def test_a_type_that_varies_is_not_taken_from_the_first_branch(x):
    symbol = x("#ifdef A|real x|#else|integer x|#endif")
    assert not isinstance(symbol.datatype, ir.ScalarType)
    assert symbol.datatype.rank == 0


def test_a_hosts_name_that_may_be_hidden_counts_as_used_unseen(x):
    host = x("use absent", "real x").scope.host.symbol_table
    assert host.may_be_used_unseen(host.lookup("x"))


def test_a_hosts_implicit_name_may_come_from_a_data_statement(x):
    assert x("", "data x /1./").is_modulevar


@pytest.mark.parametrize(
    ("host", "is_shared"),
    [
        ("integer, parameter :: j(3) = [(i, i = 1, 3)]", False),
        ("real a(3)|data (a(i), i = 1, 3) /3*0./", False),
        ("f(i) = 2*i", False),
        ("real a(3)|forall (i = 1:3) a(i) = i", False),
        ("do concurrent (i = 1:3)|end do", False),
        ("print *, (i, i = 1, 3)", True),
        ("print *, [(i, i = 1, 3)]|do i = 1, 3|end do", True),
    ],
)
def test_a_hosts_implicit_name_is_shared_unless_it_is_only_a_counter(read, host, is_shared):
    tree = read(
        f"program p|{host}|contains|subroutine s|i = 1|end subroutine|end|".replace("|", "\n")
    )
    program, inner = tree.walk(ir.Routine)
    assert inner.children[0].lhs.symbol.scope is (program if is_shared else inner)


VARYING = "module v\n#ifdef A\nreal x\ncontains\n#else\ninteger x\n#endif\nend module\n"


def test_a_module_that_varies_hides_only_the_names_that_it_may_declare(read):
    tree = read("subroutine s\nuse v\nx = y\nend\n", files={"lib/v.F90": VARYING})
    assert [node.symbol.is_known for node in tree.walk(ir.Reference)] == [False, True]


@pytest.mark.parametrize(
    ("declarations", "remedy"),
    [
        ("use absent|use mpi", "holds 'absent' with -I"),
        ("include 'absent.h'|real x", "holds 'absent.h' with -I"),
        ("#ifdef A|use a|#else|use b|#endif", "-D or -U"),
        ("#ifdef A|integer x|#endif", "-D or -U"),
        ("#define V y|real V", "--preprocess"),
    ],
)
def test_the_advice_names_what_would_help(x, declarations, remedy):
    symbol = x(declarations, "")
    assert symbol.table.advice_on(symbol).endswith(remedy)


def test_a_name_that_is_private_wherever_it_exists_hides_nothing(x):
    symbol = x("use g", "implicit none|integer x")
    assert symbol.is_known
    assert symbol.scope.name == "m"


def test_the_dummies_of_a_module_procedure_hide_the_modules_names(read):
    tree = read(
        """
        module m
          real :: x, y
          interface
            module function f(x)
              real(8) :: f, x(3)
            end function
          end interface
        end module
        submodule (m) s
        contains
          module procedure f
            f = sum(x) + y
          end procedure
        end submodule
        """
    )
    used = [node.symbol for node in tree.walk(ir.Reference) if node.name != "SUM"]
    assert {symbol.name: symbol.is_known for symbol in used} == {"f": False, "x": False, "y": True}
    assert "MODULE PROCEDURE" in used[1].table.advice_on(used[1])


@pytest.mark.parametrize("guarded", ["implicit real*8 (x)", "real*8 x"])
def test_a_dummy_whose_type_only_one_branch_gives_has_no_known_type(read, guarded):
    tree = read(f"subroutine s(x, y)\n#ifdef A\n{guarded}\n#endif\nx = y\nend\n")
    x, y = tree.walk(ir.Routine)[0].symbol_table.argument_list
    assert (x.datatype, y.datatype) == (ir.UnresolvedType(), ir.REAL_TYPE)
