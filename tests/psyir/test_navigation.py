"""Walking, finding ancestors, viewing and comparing."""

import pytest

from psytrans.fortran import parse_expression
from psytrans.psyir import (
    Assignment,
    Call,
    Container,
    IfBlock,
    Loop,
    Node,
    Reference,
    Routine,
    separate_loop_types,
)


def test_walk_is_in_source_order(work):
    assert [loop.variable.name for loop in work.walk(Loop)] == ["j", "i"]
    assert [call.routine.name.lower() for call in work.walk(Call)] == ["max", "other"]
    assert [type(node) for node in work.walk((Loop, IfBlock))] == [Loop, Loop, IfBlock]


def test_walk_stops_at_a_type_or_takes_one_depth(work):
    outer, inner = work.walk(Loop)
    assert work.walk(Loop, stop_type=Loop) == [outer]
    assert work.walk(Loop, depth=inner.depth) == [inner]


def test_walk_enters_declarations_only_if_asked(work):
    def kinds(**options):
        return [node for node in work.walk(Reference, **options) if node.name == "wp"]

    assert (len(kinds()), len(kinds(declarations=True))) == (0, 1)


def test_walking_for_loops_parses_no_assignment(tree, work):
    assert len(tree.walk(Loop)) == len(tree.loops()) == 2
    assert work.children[0].pending
    assert work.walk(Loop)[1].loop_body.children[0].pending


def test_walking_for_routines_parses_no_routine(tree):
    assert [bool(routine.pending) for routine in tree.walk(Routine)] == [True, True]


def test_ancestors(work):
    outer, inner = work.walk(Loop)
    statement = inner.loop_body[0]
    assert statement.ancestor(Loop) is inner
    assert inner.ancestor(Loop, include_self=True) is inner
    assert statement.ancestor(Loop, shared_with=outer.stop_expr) is outer
    assert statement.ancestor(Routine, limit=outer) is None
    assert statement.ancestor(Container).name == "grid"
    assert statement.scope is work


def test_positions(tree, work):
    first, second, *_, last = work.children
    assert (second.position, second.previous_sibling, last.next_sibling) == (1, first, None)
    assert first.immediately_precedes(second)
    assert not last.immediately_follows(second)
    assert tree.walk(Node)[second.abs_position] is second
    assert second.location.line == 12


def test_view(work):
    assert work.children[0].view().splitlines() == [
        "Assignment[]",
        "    Reference[name=t]",
        "    Literal[value=1, category=INTEGER]",
    ]
    assert work.node_str() == "Routine[name=work]"
    assert work.walk(IfBlock)[0].annotations == ["was_single_stmt"]


@pytest.mark.parametrize(
    ("a", "b", "is_equal"),
    [
        ("x + f(y)", "X+F( Y )", True),
        ("x .lt. y", "x < y", True),
        ("p%q", "P%Q", True),
        ("x + y", "y + x", False),
        ("(x + y) + z", "x + y + z", False),
        ("1.0", "1.0d0", False),
        ("f(a=x)", "f(b=x)", False),
        ("'a'", "'A'", False),
    ],
)
def test_equality_is_by_structure(a, b, is_equal):
    assert (parse_expression(a) == parse_expression(b)) is is_equal


def test_child_lists_search_by_identity(work):
    first = work.walk(Assignment)[0]
    twin = first.copy()
    work.addchild(twin, 1)
    assert (twin == first, twin.position, len({twin, first})) == (True, 1, 2)
    work.children.remove(twin)
    assert work.children[0] is first


def test_loop_types_last_for_one_script(work):
    with separate_loop_types():
        Loop.set_loop_type_inference_rules({"lat": {"variable": "J"}})
        assert [loop.loop_type for loop in work.loops()] == ["lat", None]
        with pytest.raises(TypeError, match="lat"):
            Loop.set_loop_type_inference_rules({"lat": "j"})
    assert work.loops()[0].loop_type is None
