"""Random statements in random regions. Integer results must match the serial program's."""

import random
from contextlib import suppress

import pytest

from psytrans.psyir import Directive, Loop
from psytrans.transformations import (
    MaximalOMPParallelRegionTrans,
    OMPLoopTrans,
    OMPMinimiseSyncTrans,
    OMPParallelTrans,
    OMPSingleTrans,
    OMPTaskloopTrans,
    TransformationError,
)

STATEMENTS = [
    "do i = 1, n; {a}(i) = mod({b}(n+1-i) + {s}, 97); end do",
    "do i = 1, n; {s} = {b}(i); {a}(i) = mod({s} + i, 89); end do",
    "do i = 1, n; {s} = {s} + mod({a}(i), 3); end do",
    "do i = 2, n; {a}(i) = mod({a}(i-1) + {b}(i), 83); end do",
    "do i = 1, n; do j = 1, 3; {a}(i) = mod({a}(i) + j*{t}, 79); end do; end do",
    "{s} = mod({t} + {a}(n), 7)",
    "{s} = 0",
    "{a}(1) = {s}",
]


def block(chance, depth):
    lines = []
    for _ in range(chance.randint(2, 4)):
        (a, b), (s, t) = chance.sample("abc", 2), chance.sample(["s", "t", "u"], 2)
        kind = chance.random() if depth else 1
        if kind < 0.2:
            lines += [f"if (mod({s} + {a}(2), 2) == 0) then", *block(chance, depth - 1), "end if"]
        elif kind < 0.4:
            leave = [f"if (mod({s}, 5) == 1) {chance.choice(['exit', 'cycle'])}"]
            body = [*block(chance, 0), *leave * chance.randint(0, 1), *block(chance, 0)]
            lines += ["do k = 1, 3", *body, "end do"]
        else:
            lines.append(chance.choice(STATEMENTS).format(a=a, b=b, s=s, t=t))
    return lines


@pytest.mark.parametrize("seed", range(12))
def test_random_regions_keep_the_results(program, seed):
    chance = random.Random(seed)
    body = "\n".join(["t = 1; u = 2", *block(chance, 2), *block(chance, 2)])
    case = program(body, integer="a(n), b(n), c(n), s", local="integer :: t, u")
    routine, as_tasks = case.routine(), seed % 4 == 0
    for loop in routine.walk(Loop):
        share_out = OMPTaskloopTrans if as_tasks else OMPLoopTrans
        if loop.variable.name == "i" and not loop.ancestor(Directive):
            with suppress(TransformationError):
                share_out().apply(loop, nowait=chance.random() < 0.7, enable_reductions=True)
    if seed % 8 == 0:
        OMPSingleTrans().apply(routine)
    (MaximalOMPParallelRegionTrans if seed % 4 == 1 else OMPParallelTrans)().apply(routine)
    if chance.random() < 0.5:
        OMPMinimiseSyncTrans().apply(routine)
    case.assert_runs_like_original(300)
