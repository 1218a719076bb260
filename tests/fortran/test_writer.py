"""What edits do to the text."""

import subprocess
from textwrap import dedent

import pytest
from support import run_fortran

import psytrans
from psytrans import psyir as ir
from psytrans.errors import GenerationError
from psytrans.fortran import Writer, parse_expression, parse_statements


def lines(text):
    return dedent(text).lstrip("\n")


def rename(tree, old, new):
    table = tree.walk(ir.Routine)[0].symbol_table
    table.rename_symbol(table.lookup(old), new)


def wrap_in_if(node):
    choice = ir.IfBlock.create(parse_expression("k > 0"), [])
    node.replace_with(choice)
    choice.if_body.addchild(node)


class Region(ir.Construct):
    """A directive, as a later layer would define one."""

    is_directive = True


def with_directive(tree, node, *texts):
    region = Region([ir.Schedule()])
    node.replace_with(region)
    region.nodes[0].addchild(node)
    return Writer(tree.conventions, directive_lines=lambda _: texts).write(tree)


def test_only_the_tokens_that_change_are_replaced(read):
    tree = read("X  =  A(I)+1.0D0 & ! first\n   & + B .GT. 2  ! second\nEND\n")
    tree.walk(ir.Literal)[-1].replace_with(parse_expression("max(a(j), 3)"))
    assert (
        psytrans.write(tree)
        == "X  =  A(I)+1.0D0 & ! first\n   & + B .GT. MAX(A(j), 3)  ! second\nEND\n"
    )


def test_an_edit_adds_and_removes_no_optional_punctuation(read):
    text = "subroutine s\nreal k(2)\ndo i = 1, k(1), 1\nk = (/k(1:1:1), 2./)\nend do\ncall s\nend\n"
    tree = read(text)
    rename(tree, "k", "q")
    tree.children[0].name = "t"
    assert psytrans.write(tree) == text.replace("k", "q").replace(" s\n", " t\n")


@pytest.mark.parametrize(
    "statement",
    [
        "data (a(q), q = 1, 3) /3*0./",
        "write (*, *, iostat=q) (a(q), q = 1, 3)",
        "forall (integer :: q = 1:3) a(q) = 1",
        "do concurrent (q = 1:3) local(a)\nend do",
    ],
)
def test_a_rename_reaches_counters_in_opaque_statements(read, statement):
    text = f"real a(3)\ninteger q\n{statement}\nend\n"
    tree = read(text)
    rename(tree, "q", "z")
    assert psytrans.write(tree) == text.replace("q", "z")


def test_a_rewritten_statement_keeps_its_comments(read):
    tree = read("x = a + & ! one\n! two\n  b ! three\nend\n")
    tree.walk(ir.Assignment)[0].rhs.replace_with(ir.integer(1))
    assert psytrans.write(tree) == "! one\n! two\n! three\nx = 1\nend\n"


def test_a_removed_statement_leaves_its_comments_and_takes_its_directives(read):
    tree = read("x = 1\n! why\n!$omp atomic\ny = y + 1 ! how\nz = 2\nend\n")
    tree.walk(ir.Assignment)[1].replace_with(*parse_statements("w = 0"))
    assert psytrans.write(tree) == "x = 1\n! why\n! how\nw = 0\nz = 2\nend\n"


def test_a_removed_routine_takes_its_comments(read):
    tree = read("subroutine s\nend\n! About t.\nsubroutine t\n! Inside.\nx = 1\nend\n")
    tree.children[1].detach()
    assert psytrans.write(tree) == "subroutine s\nend\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("step", ["   ", "\t"])
def test_new_text_follows_the_indentation_case_and_line_ends_around_it(read, newline, step):
    def styled(text):
        return text.replace(">", step).replace("|", newline).replace("GT", ">")

    tree = read(styled("SUBROUTINE s(k)|>! note|>DO i = 1, 2|>>x = 1|>END DO|END|"))
    wrap_in_if(tree.walk(ir.Loop)[0])
    tree.walk(ir.Loop)[0].loop_body.addchild(*parse_statements("call t(abs(x))"))
    assert psytrans.write(tree) == styled(
        "SUBROUTINE s(k)|>IF (k GT 0) THEN|>>! note|>>DO i = 1, 2|>>>x = 1|>>>CALL t(ABS(x))|"
        ">>END DO|>END IF|END|"
    )


def test_a_new_statement_in_an_if_group_lines_up_with_the_block(read):
    tree = read("subroutine s\n    x = 1\n#ifdef A\n#endif\nend\n")
    tree.walk(ir.Branch)[0].addchild(*parse_statements("y = 2"))
    assert "#ifdef A\n    y = 2\n#endif\n" in psytrans.write(tree)


def test_an_edit_splits_a_line_of_several_statements(read):
    tree = read("  x = 1; y = 2; z = 3 ! all\nend")
    tree.walk(ir.Literal)[1].value = "5"
    assert psytrans.write(tree) == "  x = 1\n  y = 5\n  z = 3 ! all\nend"


def test_a_one_line_if_stays_one_line_until_it_outgrows_that(read):
    tree = read("subroutine s\n  if (a) x = 1 ! note\nend\n")
    (choice,) = tree.walk(ir.IfBlock)
    choice.if_body[0].rhs.value = "2"
    assert "  if (a) x = 2 ! note\n" in psytrans.write(tree)
    choice.if_body.addchild(*parse_statements("y = 3"))
    assert "  if (a) then\n    x = 2 ! note\n    y = 3\n  end if\n" in psytrans.write(tree)


def test_a_one_line_forall_that_is_opaque_can_outgrow_its_line(read):
    tree = read("subroutine s\n  forall (integer :: i = 1:3) a(i) = 1\nend\n")
    tree.walk(ir.Assignment)[0].parent.addchild(*parse_statements("a(i) = 2"))
    assert "1:3)\n    a(i) = 1\n    a(i) = 2\n  end forall\n" in psytrans.write(tree)


def test_an_else_if_that_gains_a_neighbour_becomes_a_nested_if(read):
    tree = read("subroutine s\n  if (a) then\n  else if (b) then\n    x = 1\n  end if\nend\n")
    tree.walk(ir.IfBlock)[0].else_body.addchild(*parse_statements("y = 2"), 0)
    assert psytrans.write(tree) == lines(
        """
        subroutine s
          if (a) then
          else
            y = 2
            if (b) then
              x = 1
            end if
          end if
        end
        """
    )


@pytest.mark.parametrize("labels", ["1, 2, 3", "1, 1, 3", "01, 3, 3", "3, 2, 3"])
def test_an_arithmetic_if_is_comparisons_and_jumps(read, tmp_path, labels):
    jumps = "".join(f"{n} print *, {n}\n" for n in (1, 2, 3))
    tree = read(f"do i = -1, 1\nif (.true.) IF(2*i) {labels}\n{jumps}end do\nend\n")
    original = psytrans.write(tree)
    rename(tree, "i", "j")
    assert f"IF(2*j) {labels}" in psytrans.write(tree)
    tree.walk(ir.IfBlock)[1].if_body.addchild(*parse_statements("k = 0"), 0)
    outputs = [run_fortran(tmp_path, {"p.f90": text}) for text in (original, psytrans.write(tree))]
    assert outputs[0] == outputs[1]


def test_an_arithmetic_if_never_calls_a_function_twice(read):
    tree = read("if (f(x)) 1, 2, 3\n1 continue\n2 continue\n3 end\n")
    assert tree.children[0].children[0].kind == "arithmetic if"


def test_do_concurrent_keeps_its_text_until_one_of_its_parts_is_edited(read):
    tree = read("do concurrent (i=1:9:1,j=1:2, i>j)\nend do\nend\n")
    tree.walk(ir.Loop)[1].stop_expr.value = "3"
    assert psytrans.write(tree).startswith("do concurrent (i=1:9:1,j=1:3, i>j)\n")


def test_a_renamed_construct_is_renamed_in_all_its_statements(read):
    tree = read("a: if (p) then\nelse if (q) then a\nelse a\nend if a\nend\n")
    tree.walk(ir.IfBlock)[0].construct_name = "b"
    assert psytrans.write(tree) == "b: if (p) then\nelse if (q) then\nelse\nend if b\nend\n"


LABELLED = """
      K = 0
      DO 10 J = 1, 2
      DO 10 I = 1, 3
   10 K = K + 1
      PRINT *, K
      END
"""


@pytest.mark.parametrize(("loop", "total"), [(0, 206), (1, 606)])
def test_a_labelled_loop_that_no_longer_ends_at_its_label_gets_an_end(read, tmp_path, loop, total):
    tree = read(LABELLED, "p.f")
    tree.walk(ir.Loop)[loop].loop_body.addchild(*parse_statements("k = k + 100"))
    assert int(run_fortran(tmp_path, {"p.f": psytrans.write(tree)})) == total


def test_a_copy_of_a_labelled_loop_does_not_repeat_the_label(read, tmp_path):
    tree = read("k = 0\ndo 10 i = 1, 2\nk = k + 1\n10 continue\nprint *, k\nend\n")
    (loop,) = tree.walk(ir.Loop)
    loop.parent.addchild(loop.copy(), 1)
    assert int(run_fortran(tmp_path, {"p.f90": psytrans.write(tree)})) == 4


def test_groups_that_exclude_each_other_may_use_one_label(read):
    loop = "#if A == {}\ndo 10 i = 1, 2\n10 continue\n#endif\n"
    assert len(read(f"program p\n{loop.format(1)}{loop.format(2)}end\n").walk(ir.Loop)) == 2


@pytest.mark.parametrize(("name", "width"), [("p.f", 72), ("p.f90", 132)])
@pytest.mark.parametrize("letters", ["it's a ! & ; ", "é€"])
def test_long_new_statements_wrap_legally(read, tmp_path, name, width, letters):
    tree = read(
        "      character(600) s\n      k = 0\n      s = ''\n      print *, k, s\n      end\n", name
    )
    first, second = tree.walk(ir.Assignment)
    first.rhs.replace_with(parse_expression(" + ".join(map(str, range(200)))))
    second.rhs.value = letters * 30
    output = psytrans.write(tree)
    assert max(map(len, output.encode("utf-8", "surrogateescape").splitlines())) <= width
    total, text = run_fortran(tmp_path, {name: output}).split(maxsplit=1)
    assert (int(total), text.strip()) == (19900, (letters * 30).strip())


@pytest.mark.parametrize("new", ["j", "a_name_that_is_a_good_deal_longer_than_it_was"])
def test_an_edit_never_moves_code_or_sequence_numbers_across_column_72(read, tmp_path, new):
    code = ["      INTEGER KOUNT", "      KOUNT = 2", "      PRINT *, KOUNT + KOUNT", "      END"]
    tree = read("".join(f"{line:72}+0000{n}00\n" for n, line in enumerate(code)), "p.f")
    rename(tree, "kount", new)
    assert int(run_fortran(tmp_path, {"p.f": psytrans.write(tree)})) == 4


def test_the_users_long_lines_are_wrapped_on_request(read):
    names = ", ".join(f"name_{n}" for n in range(40))
    tree = read(f"!$omp parallel private({names})\ncall s({names})\n!$omp end parallel\nend\n")
    assert max(map(len, psytrans.write(tree, wrap_long_lines=True).splitlines())) <= 132


@pytest.mark.parametrize("text", ["$omp barrier", "a\nx = 2", "ends in \\", "/* open", "\0"])
def test_a_new_comment_stays_a_comment(read, tmp_path, text):
    tree = read("x = 1\nk = 1\nprint *, k, x\nend\n")
    for node in tree.walk(ir.Assignment):
        node.preceding_comment = node.inline_comment = text
    assert run_fortran(tmp_path, {"p.F90": psytrans.write(tree)}).split() == ["1", "1.00000000"]


def test_a_pinned_statement_is_never_rewritten(read):
    tree = read("real a\nx = a + &\n!$ a + &\n1\nend\n")
    tree.walk(ir.CodeBlock)[0].label = 10
    with pytest.raises(GenerationError, match="cannot be changed"):
        psytrans.write(tree, reformat=True)


@pytest.mark.parametrize(("old", "new"), [("t.f", "p.f90"), ("t.f90", "p.f")])
def test_a_routine_can_be_copied_into_the_other_form(read, tmp_path, old, new):
    texts = {
        "t.f": "C note\nC$OMP PARALLEL DO\nC$OMP+REDUCTION(+:K)\n"
        "      DO 1 I = 1, 4\n    1 K = K\n     & + I\n",
        "t.f90": "  ! note\n  !$omp parallel do &\n  !$omp reduction(+:k)\n"
        "do i = 1, 4; k = k + i; end do\n",
    }
    other = read(f"      subroutine t(k)\n{texts[old]}      end\n", old)
    tree = read("      k = 0\n      print *, k\n      end\n", new)
    tree.addchild(other.children[0].copy())
    tree.children[0].addchild(*parse_statements("call t(k)"), 1)
    output = psytrans.write(tree)
    assert "! note" in output
    assert int(run_fortran(tmp_path, {new: output})) == 10


# Directives


def test_the_users_directives_follow_a_rename(read):
    tree = read(
        """
        subroutine s(static, t)
          type(u) :: t
          real :: static
          !$omp parallel do schedule(static) &
          !$omp& firstprivate(t, STATIC) if (t%static > 0) ! static
          do i = 1, 2
          end do
        end
        """
    )
    rename(tree, "static", "moved")
    expected = "schedule(static) &\n  !$omp& firstprivate(t, moved) if (t%static > 0) ! static\n"
    assert expected in psytrans.write(tree)


def test_a_rename_reaches_directives_in_inner_routines_unless_the_name_is_theirs(read):
    inner = "subroutine {}\n{}\n!$acc update host(x)\ncontinue\nend subroutine\n"
    tree = read(f"real x\ncontains\n{inner.format('a', '')}{inner.format('b', 'real x')}end\n")
    rename(tree, "x", "y")
    assert [line for line in psytrans.write(tree).split("\n") if "$" in line] == [
        "!$acc update host(y)",
        "!$acc update host(x)",
    ]


def test_a_renamed_directive_in_fixed_form_is_wrapped(read, tmp_path):
    tree = read(
        LABELLED.replace("      DO 10 J", "C$OMP PARALLEL DO REDUCTION(+:K)\n      DO 10 J"), "p.f"
    )
    rename(tree, "k", "k" * 55)
    assert int(run_fortran(tmp_path, {"p.f": psytrans.write(tree)})) == 6


def test_a_directive_node_leaves_what_it_encloses_as_it_was(read):
    tree = read("subroutine s\n   ! Why.\n   DO i=1,2\n      x=1\n   ENDDO\nend\n")
    assert with_directive(tree, tree.walk(ir.Loop)[0], "omp do", "omp end do") == (
        "subroutine s\n   ! Why.\n   !$omp do\n   DO i=1,2\n      x=1\n   ENDDO\n"
        "   !$omp end do\nend\n"
    )


@pytest.mark.parametrize("name", ["p.f", "p.f90"])
@pytest.mark.parametrize("loop", [0, 1])
def test_a_long_directive_on_a_labelled_loop_is_legal(read, tmp_path, name, loop):
    names = ", ".join(f"scratch_{n}" for n in range(20))
    tree = read(LABELLED, name)
    opening = f"omp parallel do private({names}) reduction(+:k)"
    output = with_directive(tree, tree.walk(ir.Loop)[loop], opening, "omp end parallel do")
    assert int(run_fortran(tmp_path, {name: output})) == 6


def test_a_directive_turns_a_one_line_if_into_a_block(read):
    tree = read("subroutine s\n  if (a) x = x + 1\nend\n")
    output = with_directive(tree, tree.walk(ir.Assignment)[0], "omp atomic", None)
    assert "  if (a) then\n    !$omp atomic\n    x = x + 1\n  end if\n" in output


@pytest.mark.parametrize(
    ("old", "new"), [("n", "max(n, 2)"), ("max(n, 2)", "n"), ("n", "-n"), ("n", "(n + 1) * 2")]
)
def test_a_spliced_expression_gains_and_loses_no_blank(old, new):
    tree = psytrans.parse(f"do i = 1, {old}\nend do\nend\n")
    tree.walk(ir.Loop)[0].stop_expr.replace_with(parse_expression(new))
    assert psytrans.write(tree) == f"do i = 1, {new}\nend do\nend\n"


@pytest.mark.parametrize(
    "directive",
    ["!$omp simd linear({}:1)", "!$omp simd aligned(b, {} : 32)", "!dir$ assume_aligned {}:64"],
)
def test_a_name_before_a_colon_in_a_directive_follows_its_symbol(directive):
    text = f"subroutine s({{}})\n{directive}\ndo i = 1, 2\nend do\nend\n"
    tree = psytrans.parse(text.format("m", "m"))
    table = tree.children[0].symbol_table
    table.rename_symbol(table.lookup("m"), "other")
    assert psytrans.write(tree) == text.format("other", "other")


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("case.f90", "!$omp flush(te&\n!$omp&mp)"),
        ("case.f", "c$omp flush(te mp)"),
        ("case.f", "c$    te mp = 2"),
    ],
)
def test_a_name_that_is_spelt_in_pieces_is_not_left_behind_by_a_rename(read, name, line):
    tree = read(f"      integer temp\n      temp = 1\n{line}\n      end\n", name)
    table = tree.children[0].symbol_table

    def renamed():
        table.rename_symbol(table.lookup("temp"), "other")
        return psytrans.write(tree)

    with pytest.raises(psytrans.PsytransError, match="temp"):
        renamed()


@pytest.mark.parametrize("comment", ["!$ k = 2", "!$omp barrier", "!dir$ ivdep"])
def test_a_comment_that_gets_a_line_of_its_own_stays_a_comment(read, comment):
    tree = read(f"k = 0\nk = 1 {comment}\nend\n")
    tree.walk(ir.Assignment)[1].detach()
    assert psytrans.write(tree) == f"k = 0\n! {comment[1:]}\nend\n"


@pytest.mark.parametrize(
    ("old", "new", "directive"),
    [
        ("t.f90", "p.f", "!$omp parallel do".ljust(80) + "reduction(+:k)"),
        ("t.f90", "p.f", "!$omp parallel do & ! note\n!$omp reduction(+:k)"),
        ("t.f", "p.f90", "C$OMP PARALLEL DO REDUCTION(+:K)".ljust(72) + "00000020"),
        ("t.f", "p.f90", "C$OMP PARALLEL DO ! note\nC$OMP+REDUCTION(+:K)"),
    ],
)
def test_a_directive_keeps_its_clauses_in_the_other_form(read, tmp_path, old, new, directive):
    loop = "      do i = 1, 4; k = k + i; end do\n"
    other = read(f"      subroutine t(k)\n{directive}\n{loop}      end\n", old)
    tree = read("      end\n", new)
    tree.addchild(other.children[0].copy())
    (tmp_path / new).write_text(psytrans.write(tree))
    command = ["gfortran", "-fopenmp", "-c", "-fdump-tree-original=stdout", new]
    dump = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "reduction(+:k)" in dump.stdout


@pytest.mark.parametrize(("old", "new", "tail"), [(132, 72, "+ 4"), (72, 132, "00000030")])
def test_a_routine_can_be_copied_between_fixed_forms_of_two_widths(read, tmp_path, old, new, tail):
    directive = "C$OMP PARALLEL\n" + "C$OMP+NUM_THREADS(1)".ljust(72) + "00000020" * (old == 72)
    body = f"{directive}\n{'      k = k + 1'.ljust(72)}{tail}\nC$OMP END PARALLEL\n"
    other = read(f"      subroutine t(k)\n{body}      end\n", "t.f", fixed_width=old)
    tree = read("      k = 0\n      print *, k\n      end\n", "p.f", fixed_width=new)
    tree.addchild(other.children[0].copy())
    tree.children[0].addchild(*parse_statements("call t(k)"), 1)
    flags = [f"-ffixed-line-length-{new}"]
    printed = run_fortran(tmp_path, {"p.f": psytrans.write(tree)}, flags=flags)
    assert int(printed) == (5 if old == 132 else 1)


def test_long_lines_from_another_file_are_wrapped(read, tmp_path):
    directive = "!$omp parallel".ljust(140) + "num_threads(1)"
    body = f"{directive}\n{'k = k + 1'.ljust(140)}+ 4\n!$omp end parallel\n"
    other = read(f"subroutine t(k)\n{body}end\n", "t.f90")
    tree = read("k = 0\nprint *, k\nend\n", "p.f90")
    tree.addchild(other.children[0].copy())
    tree.children[0].addchild(*parse_statements("call t(k)"), 1)
    assert int(run_fortran(tmp_path, {"p.f90": psytrans.write(tree)})) == 5


@pytest.mark.parametrize(
    ("operand", "written"),
    [(ir.Literal("-2", ir.INTEGER_TYPE), "(-2)**n"), (parse_expression("a.op.b"), "(a.op.b)**n")],
)
def test_an_operand_that_hides_an_operator_gets_parentheses(read, operand, written):
    tree = read("x = y**n\nend\n")
    tree.walk(ir.BinaryOperation)[0].left.replace_with(operand.copy())
    assert psytrans.write(tree) == f"x = {written}\nend\n"


def test_a_loop_that_is_not_understood_must_keep_its_last_label(read):
    tree = read("#define ALL i = 1, 2\ndo 10 ALL\n10 x = 1\nend\n")
    tree.walk(ir.Assignment)[0].detach()
    with pytest.raises(GenerationError, match="must still end at its label"):
        psytrans.write(tree)
