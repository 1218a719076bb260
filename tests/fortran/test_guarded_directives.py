"""Directives that preprocessor lines part from their statements."""

import pytest

import psytrans
from psytrans import psyir as ir
from psytrans.errors import GenerationError
from psytrans.fortran import parse_statements
from psytrans.transformations import LoopUnrollTrans, OMPParallelLoopTrans, TransformationError

OPEN, CLOSE, LOOP = "!$omp parallel do", "!$omp end parallel do", "do i = 1, 3|a(i) = i|end do"


@pytest.fixture
def routine(read):
    """A file with these statements. A bar stands for a new line."""
    return lambda body: read(f"subroutine s(a)|real a(9)|{body}|end|".replace("|", "\n"))


@pytest.mark.parametrize("transformation", [OMPParallelLoopTrans, LoopUnrollTrans])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"#ifdef A|{OPEN}|#endif|{LOOP}|#ifdef A|{CLOSE}|#endif", [OPEN, CLOSE]),
        (f"#ifdef A|{OPEN}|#else|!$acc loop|#endif|{LOOP}", [OPEN, "!$acc loop"]),
        (f"#ifdef A|a(1) = 0|{OPEN}|#else|a(2) = 0|#endif|{LOOP}", [OPEN]),
        (f"{OPEN}|#ifdef A|{LOOP}|#else|{LOOP}|#endif|{CLOSE}", [OPEN, CLOSE]),
        (f"{OPEN}|#ifdef A|do i = 1, 2|#else|do i = 1, 3|#endif|a(i) = 1|end do", [OPEN]),
        (f"{OPEN}|#define B|{LOOP}", [OPEN]),
    ],
)
def test_the_loop_is_known_to_have_the_directive(routine, body, expected, transformation):
    tree = routine(body)
    before = psytrans.write(tree)
    for loop in tree.walk(ir.Loop):
        assert loop.directives == expected
        with pytest.raises(TransformationError):
            transformation().apply(loop)
    assert psytrans.write(tree) == before


def test_a_directive_reaches_neither_other_branches_nor_later_loops(routine):
    tree = routine(f"#ifdef A|{OPEN}|#else|{LOOP}|#endif|{LOOP}|{LOOP}")
    assert [loop.directives for loop in tree.walk(ir.Loop)] == [[], [OPEN], []]


def test_nothing_may_come_between_the_directive_and_its_loop(routine):
    tree = routine(f"#ifdef A|{OPEN}|#endif|{LOOP}")
    (loop,) = tree.walk(ir.Loop)
    loop.parent.children.insert(loop.position, *parse_statements("a(1) = 0"))
    with pytest.raises(GenerationError, match="must stay right after"):
        psytrans.write(tree)
