"""#if groups that cut through a statement or a block."""

from itertools import product

import pytest
from support import run_fortran

import psytrans
from psytrans import psyir as ir
from psytrans.errors import GenerationError
from psytrans.fortran import parse_statements

CUT = {
    "do": """
        program p
          k = 0
        #ifdef A
          do i = 1, 9
        #else
          do i = 1, 3
        #endif
            k = k + 5
          end do
          print *, k
        end
        """,
    "if opened and closed by two groups": """
        program p
          k = 0
        #ifndef A
        #else
          if (k > 0) then
        #endif
            k = k + 5
        #if defined(A)
          end if
        #endif
          print *, k
        end
        """,
    "else and case": """
        program p
          k = 0
          if (k > 0) then
            k = 1
        #ifdef A
          else
        #endif
            k = k + 5
          end if
          select case (k)
        #ifdef B
          case (5)
            k = 9
        #endif
          case default
            k = -k
          end select
          print *, k
        end
        """,
    "statement": """
        program p
          k = 5 + &
        #ifdef A
            1 + &
        #endif
        #ifdef B
            2
        #else
            3
        #endif
          print *, k
        end
        """,
    "header": """
        #ifdef A
        subroutine s(k, &
        #else
        recursive subroutine s(k, &
        #endif
          j)
          k = j + 5
        end
        call s(k, 2)
        print *, k
        end
        """,
    "contains": """
        module m
        #ifdef A
          integer :: n = 2
        contains
          subroutine s(k)
            k = n + 5
          end subroutine
        #else
        contains
          subroutine s(k)
            k = 5
          end subroutine
        #endif
        end module
        use m
        call s(k)
        print *, k
        end
        """,
    "declarations and statements": """
        program p
          integer :: k = 0
        #ifdef A
          integer :: j
          j = 2
          if (j > 1) k = j
        #endif
          k = k + 5
          print *, k
        end
        """,
    "label": """
        program p
          k = 0
          do 10 i = 1, 3
        #ifdef A
        10 k = k + 5
        #elif defined B
        10 k = k + 1
        #else
        10 continue
        #endif
          print *, k
        end
        """,
    "opposite groups": """
        program p
          k = 0
        #ifdef A
          do i = 1, 9
        #endif
        #ifndef A
          do i = 1, 3
        #endif
            k = k + 5
          end do
          print *, k
        end
        """,
}
SETTINGS = [[flag for flag in flags if flag] for flags in product(["", "-DA"], ["", "-DB"])]


def printed(folder, text):
    settings = SETTINGS if "B" in text else SETTINGS[::2]
    return [run_fortran(folder, {"p.F90": text}, flags=flags) for flags in settings]


def fives(tree):
    return [literal for literal in tree.walk(ir.Literal) if literal.value == "5"]


@pytest.mark.parametrize("kind", CUT)
def test_the_same_edit_in_every_variant_changes_only_that_text(read, kind):
    tree = read(CUT[kind])
    before = psytrans.write(tree)
    assert not [block for block in tree.walk(ir.CodeBlock) if not block.kind]
    for literal in fives(tree):
        literal.value = "7"
    assert psytrans.write(tree) == before.replace("5", "7")


@pytest.mark.parametrize("kind", CUT)
def test_reformatting_is_right_under_every_setting(read, tmp_path, kind):
    tree = read(CUT[kind])
    before, after = psytrans.write(tree), psytrans.write(tree, reformat=True)
    assert printed(tmp_path, after) == printed(tmp_path, before)


def test_each_do_line_is_a_loop(read):
    loops = read(CUT["do"]).walk(ir.Loop)
    assert [loop.stop_expr.value for loop in loops] == ["9", "3"]
    assert all(isinstance(loop.parent, ir.Branch) for loop in loops)


def test_an_edit_to_one_branch_keeps_the_shared_text_shared(read):
    tree = read(CUT["do"])
    before = psytrans.write(tree)
    tree.walk(ir.Loop)[1].stop_expr.value = "4"
    assert psytrans.write(tree) == before.replace("1, 3", "1, 4")


def test_variants_that_come_to_differ_are_each_written_whole(read, tmp_path):
    tree = read(CUT["do"])
    tree.walk(ir.Loop)[0].loop_body.addchild(*parse_statements("k = k + 1"))
    assert [int(text) for text in printed(tmp_path, psytrans.write(tree))] == [15, 54]


def test_a_condition_is_never_moved_above_its_definition(read):
    tree = read(
        """
        subroutine s(k)
        #ifdef B
        #define A
        #endif
          k = 5
        #ifdef A
        contains
          subroutine t
          end subroutine
        #endif
        end
        """
    )
    fives(tree)[0].value = "7"
    with pytest.raises(GenerationError, match="-D or -U"):
        psytrans.write(tree)


def test_settling_the_condition_leaves_one_reading(read):
    tree = read(CUT["contains"], defines={"A": "1"})
    assert not tree.walk(ir.ConditionalGroup)
    assert tree.walk(ir.Call)[0].get_callees()[0].host.symbol_table.lookup("n").is_known


def test_a_fixed_form_statement_can_be_cut(read):
    text = "      k = 1\n#ifdef A\n     &  + 2\n#else\n     &  + 3\n#endif\n      end\n"
    sums = read(text, "case.F").walk(ir.BinaryOperation)
    assert [node.debug_string() for node in sums] == ["1 + 2", "1 + 3"]


def test_a_statement_with_many_conditions_is_pinned(read):
    groups = "".join(f"#ifdef A{n}\n  {n}, &\n#endif\n" for n in range(8))
    tree = read(f"subroutine s(x)\ndo i = 1, 2\ncall t(x, &\n{groups}  0)\nend do\nend\n")
    (loop,) = tree.walk(ir.Loop)
    assert [(type(node), node.kind) for node in loop.loop_body] == [(ir.CodeBlock, "")]
    assert loop.scope.symbol_table.may_be_used_unseen(loop.scope.symbol_table.lookup("x"))


def test_the_number_of_variants_is_bounded(read):
    cases = "".join(f"#ifdef A{n}\ncase ({n})\nx = {n}\n#endif\n" for n in range(30))
    tree = read(f"subroutine s(k)\nselect case (k)\n{cases}end select\ndo i = 1, 2\nend do\nend\n")
    assert len(tree.walk(ir.Branch)) < 40
    assert len(tree.walk(ir.Loop)) == 1


def test_a_setting_that_cannot_compile_is_opaque_and_the_others_are_not(read):
    text = "subroutine s\n#ifdef A\ndo i = 1, 2\n#endif\nx = 1\n#ifdef B\nend do\n#endif\nend\n"
    assert len(read(text).walk(ir.Loop)) == 1
