"""Swapping and tiling."""

import pytest

from psytrans.psyir import Loop
from psytrans.transformations import (
    LoopSwapTrans,
    LoopTiling2DTrans,
    LoopTilingTrans,
    OMPParallelLoopTrans,
    OptionError,
)

DATA = {
    "real": "a(0:9, 0:9), b(0:9, 0:9), x",
    "integer": "m, s",
    "local": "real(8) :: t",
}


def nest(body, outer="j = 1, n", inner="i = 1, 5", after=""):
    return f"do {outer}\n  do {inner}\n    {body}\n  end do\nend do\n{after}"


def first_loop(case):
    return case.tree.walk(Loop)[0]


BOXES = {
    "wavefront": nest("a(i, j) = a(i - 1, j) - a(i, j - 1)"),
    "steps": nest("a(i, j) = a(i + 2, j + 1) + i", "j = n, 1, -1", "i = 7, 1, -2"),
    "temporary and count": nest("x = a(i, j); b(j, i) = x; if (x > 0) s = s + 1"),
    "counters": "i = -1\n" + nest("a(i, j) = 0", inner="i = 2, 8 - n, 3", after="s = i; m = j"),
    "guarded bound": nest("a(i, j) = 0", inner="i = 1, 8/n"),
    "shared label": """
        do 10 j = 1, n
        do 10 i = 1, 5
          if (a(i, j) > 2) goto 10
          a(i, j) = i - j
        10 continue""",
    "names": """
        rows: do j = 1, n
          columns: do i = 1, 5
            if (a(i, j) > 2) cycle columns
            a(i, j) = i - j
          end do columns
        end do rows""",
    "concurrent": "do concurrent (j = 1:n, i = 1:5, a(i, j) > 0)\n  b(i, j) = j\nend do",
}


@pytest.mark.parametrize("body", BOXES.values(), ids=BOXES)
def test_swapping_keeps_the_results(program, runs_alike, body):
    case = program(body, **DATA)
    outer, inner = case.tree.walk(Loop)
    assert LoopSwapTrans().apply(outer) is inner
    assert outer.is_descendant_of(inner)
    runs_alike(case)


@pytest.mark.parametrize("body", BOXES.values(), ids=BOXES)
def test_tiling_keeps_the_results(program, runs_alike, body):
    case = program(body, **DATA)
    tiles = LoopTilingTrans().apply(first_loop(case), tiledims=[3, 2])
    names = [loop.variable.name for loop in tiles.walk(Loop)]
    assert names == ["j_out_var", "i_out_var", "j", "i"]
    runs_alike(case)


@pytest.mark.parametrize("inner", ["i = 1, j", "i = j + 1, 6", "i = 2, n - 7 + j"])
def test_a_triangle_is_swapped(program, runs_alike, inner):
    case = program(nest("a(i, j) = a(i, j - 1) + i", inner=inner), **DATA)
    assert LoopSwapTrans().apply(first_loop(case)).variable.name == "i"
    runs_alike(case)


@pytest.mark.parametrize("transformation", [LoopSwapTrans, LoopTiling2DTrans])
@pytest.mark.parametrize(
    ("body", "code"),
    [
        (nest("a(i, j) = a(i + 1, j - 1)"), "reversed-dependence"),
        (nest("a(i, j) = a(i - 1, j - 1)", inner="i = 5, 1, -1"), "reversed-dependence"),
        (nest("x = x + a(i, j)"), "reversed-dependence"),
        (nest("if (a(i, j) > 0) x = i"), "reversed-dependence"),
        (nest("print *, i"), "reversed-dependence"),
        (nest("m = 2", inner="i = 1, m"), "not-invariant"),
        (nest("a(i, j) = 0", inner="i = 1, j*j"), "not-invariant"),
        (nest("a(i, j) = 0", "concurrent (j = 1:n)", "i = 1, j"), "not-invariant"),
        (nest("if (a(i, j) > 0) exit"), "jump-out"),
        ("do j = 1, n; x = 0; do i = 1, n; end do; end do", "imperfect-nest"),
        ("!$omp parallel do\n" + nest("a(i, j) = 0"), "user-directive"),
    ],
)
def test_reordering_refuses(program, refusal, transformation, body, code):
    case = program(body, **DATA)
    assert refusal(case, transformation, first_loop(case)) == code


def test_a_matrix_product_is_tiled_with_each_sum_in_its_order(program, runs_alike):
    body = nest("do k = 1, n; a(i, j) = a(i, j) + b(i, k)/(k + j); end do")
    case = program(body, **DATA)
    LoopTilingTrans().apply(first_loop(case), [2, 3, 4])
    assert len(case.tree.walk(Loop)) == 6
    runs_alike(case)


@pytest.mark.parametrize("sizes", [[], [0, 2], 4, [2.5]])
def test_bad_tile_sizes_are_a_mistake_in_the_script(program, sizes):
    case = program(nest("a(i, j) = 0"), **DATA)
    with pytest.raises(OptionError, match="tiledims"):
        LoopTilingTrans().apply(first_loop(case), tiledims=sizes)


def test_a_parallel_loop_is_tiled_but_not_swapped_with_a_recurrence(program, runs_alike, refusal):
    case = program(nest("a(i, j) = a(i - 1, j) + 1"), **DATA)
    loop = first_loop(case)
    OMPParallelLoopTrans().apply(loop)
    assert refusal(case, LoopSwapTrans, loop) == "carried-dependence"
    LoopTilingTrans().apply(loop, [2, 2])
    assert "!$omp parallel do" in case.output()
    runs_alike(case)


def test_tiles_of_tiles_are_still_understood(program, runs_alike):
    case = program(nest("a(i, j) = i; b(i, j) = a(i, j)"), **DATA)
    loop = first_loop(case)
    for size in (8, 4, 2):
        LoopTiling2DTrans().apply(loop, tilesize=size)
    LoopSwapTrans().apply(loop)
    runs_alike(case)


def test_a_real_maximum_can_be_taken_in_any_order(program, runs_alike, refusal):
    nest = "do j = 1, n; do i = 1, n\n{}\nend do; end do\n"
    updates = "s = max(s, abs(c(i, j)))", "if (c(i, j) > s) s = c(i, j)", "s = s + c(i, j)"
    case = program("".join(map(nest.format, updates)), real="c(n, n), s")
    largest, *others = case.routine().walk(Loop, stop_type=Loop)
    LoopSwapTrans().apply(largest)
    assert {refusal(case, LoopSwapTrans, loop) for loop in others} == {"reversed-dependence"}
    runs_alike(case)
