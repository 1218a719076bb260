"""#if groups, -D and -U, macros and --preprocess."""

import pytest
from support import run_fortran

import psytrans
from psytrans import psyir as ir
from psytrans.errors import SourceError
from psytrans.fortran import Project, parse_statements
from psytrans.transformations import KernelModuleInlineTrans, TransformationError

CHOICE = """
    program p
      x = 0
    #if LEVEL > 1
      x = 2
    #elif defined(OTHER)
      x = 3
    #else
      x = 4
    #endif
      print *, x
    end
    """


def values(tree):
    return [node.rhs.debug_string() for node in tree.walk(ir.Assignment)]


@pytest.mark.parametrize(
    ("defines", "expected", "groups"),
    [
        ({}, "0234", 1),
        ({"LEVEL": "2"}, "02", 0),
        ({"LEVEL": "1"}, "034", 1),
        ({"LEVEL": None, "OTHER": ""}, "03", 0),
        ({"LEVEL": None, "OTHER": None}, "04", 0),
        ({"OTHER": "1"}, "023", 1),
    ],
)
def test_only_the_branches_that_can_be_compiled_are_in_the_tree(read, defines, expected, groups):
    tree = read(CHOICE, defines=defines)
    assert values(tree) == list(expected)
    assert len(tree.walk(ir.ConditionalGroup)) == groups


def test_the_files_own_definitions_count(read):
    tree = read(
        """
        #define A 2
        subroutine s
        #if A == 2
          x = 1
        #endif
        #undef A
        #ifdef A
          x = 2
        #endif
        #if 0
          this isn't Fortran (
        #endif
        end
        """,
        defines={"A": None},
    )
    assert values(tree) == ["1"]
    assert not tree.walk(ir.ConditionalGroup)


def test_a_definition_in_an_open_branch_leaves_the_macro_open(read):
    text = "#ifdef B\n#define A\n#endif\nsubroutine s\n#ifdef A\nx = 1\n#endif\nend\n"
    assert read(text, defines={"A": None}).walk(ir.Routine)[0].walk(ir.ConditionalGroup)


def test_an_unread_header_may_redefine_the_files_macros(read):
    text = '#undef A\n#include "absent.h"\nsubroutine s\n#ifdef A\nx = 1\n#endif\nend\n'
    assert read(text).walk(ir.ConditionalGroup)


def test_a_settled_group_survives_edits_inside_it(read):
    tree = read(CHOICE, defines={"LEVEL": "2"})
    before = psytrans.write(tree)
    tree.walk(ir.Assignment)[1].replace_with(*parse_statements("x = 7"))
    assert psytrans.write(tree) == before.replace("x = 2", "x = 7")


@pytest.mark.parametrize("edit", ["swap", "copy"])
def test_a_settled_group_that_edits_tear_apart_is_dropped(read, tmp_path, edit):
    tree = read(CHOICE, defines={"LEVEL": "2"})
    (routine,) = tree.children
    _, chosen, printing = routine.children
    routine.addchild(chosen.detach() if edit == "swap" else printing.copy())
    output = psytrans.write(tree)
    assert "#" not in output
    printed = run_fortran(tmp_path, {"p.F90": output}).split()
    assert [float(value) for value in printed] == ([0] if edit == "swap" else [2, 2])


def test_a_copy_in_another_file_takes_only_the_chosen_branch(read):
    other = read("#define A\nsubroutine t\n#ifdef A\nx = 1\n#else\nx = 2\n#endif\nend\n", "t.F90")
    tree = read("subroutine s\nend\n")
    tree.addchild(other.walk(ir.Routine)[0].copy())
    assert psytrans.write(tree) == "subroutine s\nend\nsubroutine t\nx = 1\nend\n"


def test_continued_directives_and_c_comments_are_not_code(read):
    tree = read(
        """
        /* A licence,
           which isn't Fortran. */
        subroutine s
        #if defined(A) /* why */ && \\
            defined(B)
          x = 1
        #endif /* A */
        end
        """,
        defines={"B": None},
    )
    assert [type(node) for node in tree.walk(ir.Statement)[1:]] == [ir.Routine]


MACROS = """
    #define N 3 + 1
    #define SET(v) v = 1
    #define BOUNDS :, :
    subroutine s(a, b, n)
      real :: a(BOUNDS), b(9)
      real :: c(9)
      do i = 1, 2*N
        SET(x)
        c(N) = 1
        c(n) = 2
        if (c(i) > N) c(i) = 3
      end do
    end
    """


def test_what_uses_a_macro_is_opaque_and_the_rest_is_not(read):
    tree = read(MACROS)
    (loop,) = tree.walk(ir.Loop)
    assert isinstance(loop.stop_expr, ir.CodeBlock)
    first, second, third, choice = loop.loop_body
    assert [(type(node), node.kind) for node in (first, second)] == [(ir.CodeBlock, "")] * 2
    assert isinstance(third.lhs, ir.ArrayReference)
    assert isinstance(choice.condition, ir.CodeBlock)
    table = loop.scope.symbol_table
    assert not table.lookup("a").is_known
    assert table.lookup("c").is_known


def test_a_macro_keeps_its_letter_case_when_its_statement_is_edited(read):
    tree = read(MACROS)
    tree.walk(ir.Loop)[0].start_expr.replace_with(ir.integer(2))
    assert "do i = 2, 2*N\n" in psytrans.write(tree)
    assert "c(N) = 1" in psytrans.write(tree, reformat=True)


def test_a_macro_from_the_command_line_or_a_condition_is_no_variable(read):
    text = "subroutine s(x)\n#if M > 1\nx = M\n#endif\nx = K\nx = L\nend\n"
    assert values(read(text, defines={"K": "2"})) == ["L"]


def test_a_macro_that_may_declare_names_makes_them_unknown(read):
    tree = read(
        """
        #define LOCALS real :: x
        module m
          real :: x
        contains
          subroutine s
            integer :: i
            LOCALS
            x = 1
          end subroutine
        end module
        """
    )
    assert not tree.walk(ir.Assignment)[0].lhs.symbol.is_known


def test_data_with_a_macro_for_its_value_still_saves_the_variable(read):
    tree = read("#define N 3\nsubroutine s\ndata x /N/\nz = 1\ndata y /N/\nend\n")
    symbols = [tree.children[1].symbol_table.lookup(name) for name in "xyz"]
    assert [symbol.is_static for symbol in symbols] == [True, True, False]
    assert all(symbol.is_known for symbol in symbols)


def test_a_name_in_a_macro_is_known_to_be_used_unseen(read):
    table = (
        read("#define X a(i)\nsubroutine s\nreal a(3), b\nX = b\nend\n").children[1].symbol_table
    )
    assert table.may_be_used_unseen(table.lookup("a"))
    assert not table.may_be_used_unseen(table.lookup("b"))


LOOP_MACROS = {
    "lib/loops.h90": "#define DO_ALL(n) do i = 1, n\n#define END_ALL end do\n",
    "case.F90": """
        #include "loops.h90"
        subroutine s(a)
          real :: a(9)
          DO_ALL(SIZE)
            a(i) = 0
          END_ALL
        end
        """,
}


def test_loops_that_are_macros_appear_once_preprocessed(folder):
    root = folder(LOOP_MACROS)
    project = Project([root / "lib"], defines={"SIZE": "9"}, preprocess=True)
    (loop,) = project.read(root / "case.F90").walk(ir.Loop)
    assert loop.stop_expr.value == "9"
    assert loop.location == (str(root / "case.F90"), 4)
    assert project.files_read == [root / "lib/loops.h90"]


def test_text_can_be_preprocessed_too():
    tree = Project(defines={"N": "4"}, preprocess=True).parse("x = N\nend\n")
    assert values(tree) == ["4"]


def test_a_failing_or_missing_preprocessor_is_an_error(folder, monkeypatch):
    root = folder({"case.F90": '#include "absent.h"\nend\n'})
    with pytest.raises(SourceError, match=r"absent\.h"):
        Project(preprocess=True).read(root / "case.F90")
    monkeypatch.setenv("FC", str(root / "no-compiler"))
    with pytest.raises(SourceError, match="set FC"):
        Project(preprocess=True).read(root / "case.F90")


@pytest.mark.parametrize("header", ["#define LOOP do j = 1, 3", '#include "absent.h"'])
def test_blocks_that_line_up_are_whole_around_one_that_a_macro_opens(read, header):
    tree = read(
        f"""
        {header}
        subroutine s
          do k = 1, 2
            if (k > 1) then
              LOOP
                do i = 1, 2
                end do
              end do
            else
              x = 1
            end if
          end do
        end
        """
    )
    assert [loop.variable.name for loop in tree.walk(ir.Loop)] == ["k", "i"]
    assert tree.walk(ir.Loop)[0].closing.line == 12
    (choice,) = tree.walk(ir.IfBlock)
    assert [type(node) for node in choice.if_body] == [ir.CodeBlock, ir.Loop, ir.CodeBlock]


@pytest.mark.parametrize(
    "body",
    [
        "do k = 1, 2|LOOP|do i = 1, 2|end do|end do|end do",
        "do k = 1, 2|  do i = 1, 2|  end do|END_LOOP",
        "do k = 1, 2|  do i = 1, 2|  end do|  END_LOOP",
        "LOOP|  do k = 1, 2|    do i = 1, 2|    end do|    END_LOOP|end do|LOOP|end do",
    ],
)
def test_a_block_that_a_macro_may_end_is_opaque(read, body):
    tree = read(f'#include "absent.h"|subroutine s|{body}|end|'.replace("|", "\n"))
    assert [loop.variable.name for loop in tree.walk(ir.Loop)] == ["i"]


def test_macros_do_not_excuse_an_unclosed_block_that_has_none():
    with pytest.raises(SourceError, match="before the end of 'do i"):
        Project().parse('#include "absent.h"\nsubroutine s\nLOOP\ndo i = 1, 2\nend\n')


def test_a_condition_is_not_inlined_past_an_undef_of_its_macro(read):
    callee = "module m|contains|subroutine s(x)|#ifdef A|x = 1|#endif|end|end|"
    tree = read(f"{callee}#undef A|use m|call s(y)|end|".replace("|", "\n"))
    with pytest.raises(TransformationError) as refusal:
        KernelModuleInlineTrans().apply(tree.walk(ir.Call)[0])
    assert refusal.value.code == "macro"
