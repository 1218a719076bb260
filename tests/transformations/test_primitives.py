import pytest

from psytrans.analysis import ObstacleError
from psytrans.psyir import Assignment, IntrinsicCall
from psytrans.transformations import primitives


def test_templates_take_expressions_symbols_and_integers(program):
    case = program("a(1) = n + 1", real="a(n)")
    routine = case.routine()
    lookup = routine.symbol_table.lookup
    total = routine.walk(Assignment)[0].rhs
    code = "do c = 1, last\nx(c) = min(2*e, c)\nend do"
    new = primitives.statements(code, c=lookup("i"), x=lookup("a"), e=total, last=3)
    primitives.insert_after(routine.children[0], new)
    assert "    do i = 1, 3\n      a(i) = min(2 * (n + 1), i)\n    end do\n" in case.output()


def test_a_replaced_statement_leaves_its_label_and_comments(program):
    case = program("go to 10\na(1) = 5\n! the reason\n10 a(2) = 2*n ! twice", real="a(n)")
    old = case.routine().children[2]
    value = primitives.declare(old, "value", old.rhs.datatype)
    new = primitives.statements("t = e; x = t", t=value, e=old.rhs, x=old.lhs)
    primitives.replace_statement(old, new)
    assert "! the reason" in case.output()
    assert "! twice" in case.output()
    case.assert_runs_like_original()


@pytest.mark.parametrize(
    "body",
    ["do while (abs(a(1)) > 99); end do", "where (a > 0) a = abs(a)", "a = [(abs(i), i = 1, n)]"],
)
def test_an_expression_that_repeats_has_no_evaluation_point(program, body):
    (call,) = program(body, real="a(n)").routine().walk(IntrinsicCall)
    with pytest.raises(ObstacleError):
        primitives.evaluation_point(call)


@pytest.mark.parametrize(
    "body",
    [
        "!$omp parallel\nk = 0\na(1) = 1\n!$omp end parallel\na(2) = 2",
        "!$omp parallel do\ndo i = 1, n\na(i) = 1\nend do\na(2) = 2",
    ],
)
def test_no_variable_is_declared_for_the_users_parallel_region(program, body):
    *_, inside, outside = program(body, real="a(n)").routine().walk(Assignment)
    assert primitives.declare(outside, "t", outside.lhs.datatype).name == "t"
    with pytest.raises(ObstacleError):
        primitives.declare(inside, "t", inside.lhs.datatype)
