"""Random chains of array operations, with empty and size-1 extents, against gfortran."""

import os
from math import prod
from random import Random

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from support import Case, run_fortran

from psytrans.cli import main
from psytrans.psyir import Assignment, Where
from psytrans.transformations import (
    ArraySyntax2LoopsTrans,
    ComposeGathersTrans,
    FuseArrayExpressionsTrans,
)

CHAINS_IN_A_PROGRAM = 8
EXTENTS = (0, 1, 1, 2, 2, 3, 3, 4, 4, 5)


class Chain:
    """A routine of random statements. Its arguments n0 to n5 have the values 0 to 5."""

    def __init__(self, random):
        self.random, self.arrays, self.lines, self.inputs = random, {}, [], []
        for _ in range(random.randint(1, 5)):
            shape = self.shape()
            self.statement(shape)

    def shape(self):
        recent = [tuple(extent for _, extent in b) for b in list(self.arrays.values())[-2:]]
        if recent and self.random.random() < 0.6:
            return self.random.choice(recent)[:: self.random.choice((1, -1))]
        return tuple(self.random.choices(EXTENTS, k=self.random.randint(1, 3)))

    def number(self, value):
        return f"n{value}" if 0 <= value <= 5 and self.random.random() < 0.7 else str(value)

    def listed(self, values):
        return f"[{', '.join(map(self.number, values))}]"

    def declare(self, shape):
        name = f"t{len(self.arrays)}"
        self.arrays[name] = [(self.random.choice((1, 1, 0, -2)), extent) for extent in shape]
        return name

    def statement(self, shape):
        value = self.expression(shape, self.random.randint(1, 3))
        if self.random.random() < 0.7:
            self.lines.append(f"{self.declare(shape)} = {value}")
            return
        assignment = f"{self.section(shape, is_target=True)} = {value}"
        if self.random.random() < 0.5:
            other = f"{self.section(shape, is_target=True)} = {self.expression(shape, 1)}"
            rest = self.random.choice(("", f"{other}\n", f"elsewhere\n{other}\n"))
            assignment = f"where ({self.mask(shape, 1)})\n{assignment}\n{rest}end where"
        self.lines.append(assignment)

    def section(self, shape, is_target=False):
        """Part or all of an array that exists, if one is big enough; or else a new input."""
        for name, bounds in reversed(list(self.arrays.items())):
            if tuple(extent for _, extent in bounds) == shape and self.random.random() < 0.7:
                return name
            subscripts = self.subscripts(bounds, shape, is_target)
            if subscripts and self.random.random() < 0.7:
                return f"{name}({', '.join(subscripts)})"
        self.inputs.append(self.declare(shape))
        return self.inputs[-1]

    def subscripts(self, bounds, shape, is_target):
        if len(bounds) < len(shape):
            return None
        kept = sorted(self.random.sample(range(len(bounds)), len(shape)))
        subscripts = []
        for at, (lower, size) in enumerate(bounds):
            extent = shape[kept.index(at)] if at in kept else 1
            if extent > size:
                return None
            step = self.random.choice((1, 2) if 2 * extent - 1 <= size and extent else (1,))
            span = (extent - 1) * step
            start = lower + self.random.randint(0, max(0, size - 1 - max(span, 0)))
            first, last = self.number(start), self.number(start + span)
            forms = [f"{first}:{last}:{step}", f"{last}:{first}:-{step}"]
            if extent and not is_target:
                forms.append(
                    f"modulo({self.section((extent,))}, {size}) + ({lower})"
                    if self.random.random() < 0.2
                    else forms[0]
                )
            subscripts.append(self.random.choice(forms) if at in kept else first)
        return subscripts

    def mask(self, shape, depth):
        return f"modulo({self.expression(shape, depth)}, 3) > 0"

    def expression(self, shape, depth):
        if not depth:
            return self.section(shape)
        random, rank = self.random, len(shape)

        def of(inner):
            return self.expression(tuple(inner), depth - 1)

        dim = random.randrange(rank)
        rest = shape[:dim] + shape[dim + 1 :]
        at = random.randint(0, rank)
        wider = (*shape[:at], random.choice(EXTENTS[1:]), *shape[at:])

        def shift():
            is_array = rest and prod(shape) and random.random() < 0.3
            return f"mod({of(rest)}, 6)" if is_array else self.number(random.randint(-6, 6))

        def reshape():
            size = prod(shape)
            factor = random.choice([f for f in range(1, 6) if size % f == 0])
            source = random.choice([(size,), (factor, size // factor), shape[::-1], wider])
            order = random.sample(range(1, rank + 1), rank)
            options = f", order={order}" * (random.random() < 0.3)
            if size and random.random() < 0.2:
                source, options = self.shape(), f"{options}, pad={of((2, 2))}"
            return f"reshape({of(source)}, {self.listed(shape)}{options})"

        def constructor():
            first = random.randint(0, shape[0])
            count = self.number(shape[0] - first)
            return f"[{of((first,))}, (3*i, i = 1, {count})]"

        choices = [
            lambda: f"({of(shape)} {random.choice('+-')} {of(shape)})",
            lambda: f"mod({of(shape)} * {of(shape)}, 97)",
            lambda: f"merge({of(shape)}, {of(shape)}, {self.mask(shape, depth - 1)})",
            lambda: f"({of(shape)} + sum({of(self.shape())}))",
            lambda: f"cshift({of(shape)}, {shift()}, {dim + 1})",
            lambda: f"eoshift({of(shape)}, {shift()}, dim={dim + 1})",
            lambda: f"eoshift({of(shape)}, {shift()}, {of(rest) if rest else 7}, {dim + 1})",
            reshape,
            reshape,
        ]
        if rest:
            choices.append(lambda: f"spread({of(rest)}, {dim + 1}, {self.number(shape[dim])})")
        if rank == 1:
            choices.append(constructor)
        if rank == 2:
            choices += [lambda: f"transpose({of(shape[::-1])})"] * 2
        if rank == 2 and prod(shape):
            # gfortran's MATMUL crashes on negative strides, so it is given values, not sections.
            left, right = (shape[0], 2), (2, shape[1])
            choices.append(lambda: f"mod(matmul(1 + {of(left)}, 1 + {of(right)}), 97)")
        if rank < 3 and prod(shape):
            choices += [
                lambda: f"sum({of(wider)}, {at + 1}, {self.mask(wider, 0)})",
                lambda: f"{random.choice(('maxval', 'minloc'))}({of(wider)}, {at + 1})",
            ]
        return random.choice(choices)()

    def text(self, name):
        declarations, starts = "", ""
        for array, bounds in self.arrays.items():
            limits = [f"{lower}:{lower - 1}+{self.number(extent)}" for lower, extent in bounds]
            if self.random.random() < 0.7:
                declarations += f"integer :: {array}({', '.join(limits)})\n"
            else:
                declarations += f"integer, allocatable :: {array}({', '.join(':' * len(limits))})\n"
                starts += f"allocate({array}({', '.join(limits)}))\n"
        starts += "".join(f"call fill({t}, size({t}), {t[1:]})\n" for t in self.inputs)
        shown = [*self.inputs, *list(self.arrays)[-1:]]
        if self.lines[-1].split()[0] in self.arrays:
            shown.append(self.lines[-1].split()[0])
        return (
            f"subroutine {name}(n0, n1, n2, n3, n4, n5)\nimplicit none\n"
            f"integer, intent(in) :: n0, n1, n2, n3, n4, n5\ninteger :: i\n{declarations}{starts}"
            + "\n".join(self.lines)
            + f"\nprint *, '{name}', {', '.join(shown)}\nend subroutine\n"
        )


def random_program(random, count=CHAINS_IN_A_PROGRAM):
    names = [f"chain{at}" for at in range(count)]
    routines = "".join(Chain(random).text(name) for name in names)
    calls = "".join(f"call {name}(0, 1, 2, 3, 4, 5)\n" for name in names)
    return (
        f"{routines}subroutine fill(a, n, k)\ninteger :: a(n)\ndo i = 1, n\n"
        f"a(i) = mod(7*i*i + 3*k*i + k, 23) - 9\nend do\nend\nprogram main\n{calls}end\n"
    )


@seed(int(os.environ.get("PSYTRANS_TEST_SEED", "1")))
@settings(
    max_examples=int(os.environ.get("PSYTRANS_TEST_EXAMPLES", "2")),
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(random=st.randoms(use_true_random=True))
def test_random_chains_give_gfortrans_results(tmp_path, random):
    text, flags = random_program(random), ["-ffree-line-length-none"]
    # gfortran's own bounds checks object to some empty arrays that the standard allows.
    expected = run_fortran(tmp_path, {"case.f90": text}, flags=[*flags, "-fcheck=no-bounds"])
    for level in (ArraySyntax2LoopsTrans, FuseArrayExpressionsTrans, ComposeGathersTrans):
        case = Case(tmp_path, text, "case.f90", {})
        level().apply(case.tree)
        if level is ComposeGathersTrans:
            flags.append("-fcheck=no-bounds")
        else:
            assert not case.tree.walk(Where)
            assert not [a for a in case.tree.walk(Assignment) if a.is_array_assignment]
        found = run_fortran(tmp_path, {"case.f90": case.output()}, flags=flags)
        for line, wanted in zip(found.splitlines(), expected.splitlines(), strict=True):
            name = wanted.split()[0]
            assert line == wanted, (level, text.split(f"subroutine {name}")[1].split("end sub")[0])


def test_random_chains_give_gfortrans_results_as_kernels(tmp_path, monkeypatch):
    text = random_program(Random(int(os.environ.get("PSYTRANS_TEST_SEED", "1"))), count=4)
    original, offloaded, runtime = (tmp_path / f"{name}.f90" for name in ("in", "out", "runtime"))
    original.write_text(text)
    assert main(["runtime", "-o", str(runtime)]) == 0
    assert main(["--opencl", "-o", str(offloaded), str(original)]) == 0
    assert "kernel void" in offloaded.read_text()
    monkeypatch.setenv("PSYTRANS_OFFLOAD", "always")
    flags = ["-ffree-line-length-none", "-fcheck=no-bounds", "-lOpenCL"]
    files = {path.name: path.read_text() for path in (runtime, offloaded)}
    expected = run_fortran(tmp_path, {original.name: text}, flags=flags)
    assert run_fortran(tmp_path, files, flags=flags) == expected
