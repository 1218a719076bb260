"""The host plan: what the host allocates, launches and computes. Each host prints it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from psytrans import psyir as ir
from psytrans.analysis import Numeric, Obstacle
from psytrans.lowering.code import Body, Constant, Expr, Kernel, Scalar, Set, Statement
from psytrans.lowering.places import Place, Stored


@dataclass(frozen=True)
class Target:
    """What code is being made for. It is plain data, so that making code needs no driver."""

    #: "cpu" gives each work-item a run of rows and shares the host's memory. "gpu" gives each a
    #: point, and copies.
    kind: Literal["cpu", "gpu"] = "cpu"
    reproducible: bool = False


@dataclass(frozen=True)
class Buffer:
    """An array's device memory, holding its current values."""

    place: Place
    is_written: bool


@dataclass(frozen=True)
class Scratch:
    """Device memory that lasts for one Offload."""

    name: str
    type: Numeric
    size: Expr


Argument = Expr | Buffer | Scratch


@dataclass(frozen=True)
class Launch:
    """One kernel, over a one-dimensional range. `arguments` is the map to its parameters."""

    kernel: Kernel
    #: A multiple of the group size.
    items: Expr
    group_size: int
    arguments: tuple[Argument, ...]
    #: Whether it only stores arguments for a later launch.
    is_prelude: bool = False

    @property
    def values(self) -> dict[str, Expr]:
        """The host's value for each scalar parameter: sizes, bounds and variables."""
        pairs = zip(self.kernel.parameters, self.arguments, strict=True)
        return {
            p.name: value for p, value in pairs if isinstance(p, Scalar) and isinstance(value, Expr)
        }


@dataclass(frozen=True, eq=False)
class Offload(Statement):
    """A loop that runs on the device.

    The host runs `setup`; then, if `points` is positive, the launches, after which it reads each
    result; then `afterwards`.
    """

    node: ir.Statement
    setup: tuple[Set, ...]
    points: Expr
    launches: tuple[Launch, ...]
    results: tuple[tuple[Stored, Scratch], ...] = ()
    afterwards: Body = ()
    #: Gives a rough count of the operations at each point, to a host that may run the loop itself.
    cost: Callable[[], Expr] | None = None
    #: Unless each of these pairs of arrays is disjoint, `fallback` runs instead.
    disjoint: tuple[tuple[Place, Place], ...] = ()
    fallback: Offload | None = None
    #: Why it is one work-item, if so. A host that can run the Fortran itself does that instead.
    serial_because: Obstacle | None = None

    @property
    def main(self) -> Launch:
        """The launch that runs the loop's body."""
        return next(launch for launch in self.launches if not launch.is_prelude)

    @property
    def arguments(self) -> list[Argument]:
        return [argument for launch in self.launches for argument in launch.arguments]

    @property
    def buffers(self) -> dict[Place, bool]:
        """The arrays that it needs on the device, and whether it writes each."""
        buffers = [argument for argument in self.arguments if isinstance(argument, Buffer)]
        written = {buffer.place for buffer in buffers if buffer.is_written}
        return {buffer.place: buffer.place in written for buffer in buffers}

    @property
    def scratch(self) -> list[Scratch]:
        return list(dict.fromkeys(a for a in self.arguments if isinstance(a, Scratch)))


@dataclass(frozen=True, eq=False)
class Unlowered(Statement):
    """A statement that only a Fortran compiler can run, with the plans of any statements in it."""

    node: ir.Node
    obstacle: Obstacle
    inner: Body = ()


@dataclass(frozen=True)
class Stop(Statement):
    """STOP or ERROR STOP, with its place and text."""

    message: str


#: A lower bound and an extent. None stands for what the actual argument or the caller decides.
Bounds = tuple[tuple[Expr | None, Expr | None], ...]


@dataclass(frozen=True)
class Allocate(Statement):
    place: Place
    bounds: Bounds
    source: Expr | Section | None = None


@dataclass(frozen=True)
class Deallocate(Statement):
    place: Place
    #: False if another variable has taken the elements over.
    frees: bool = True


@dataclass(frozen=True)
class Section:
    """An array, a section or an element, as an actual argument: start, stop and step."""

    place: Place
    #: A Section in place of a span is a vector subscript.
    spans: tuple[tuple[Expr, Expr | None, Expr] | Section, ...] = ()


@dataclass(frozen=True)
class Table(Expr):
    """A constant array, as an actual argument."""

    values: tuple[Any, ...]
    extents: tuple[int, ...]


@dataclass(frozen=True)
class Point(Statement):
    """A pointer assignment."""

    pointer: Place
    target: Section


@dataclass(frozen=True, eq=False)
class Scoped(Statement):
    """A BLOCK or an ASSOCIATE. The host makes its variables on entry."""

    scope: ir.Scope
    body: Body
    #: What each associate name stands for.
    names: tuple[tuple[ir.Symbol, Expr | Section], ...] = ()


@dataclass(frozen=True)
class Clock(Expr):
    """What CPU_TIME or SYSTEM_CLOCK gives the argument of this name."""

    reading: str


@dataclass(frozen=True)
class Print(Statement):
    """List-directed output to the terminal."""

    items: tuple[str | Expr | Section, ...]


@dataclass(frozen=True)
class HostCall(Expr, Statement):
    """A call of another routine of the plan. A subroutine's type means nothing."""

    routine: ir.Routine
    #: For each dummy that is present: a value, or else the array or structure.
    arguments: tuple[tuple[ir.Symbol, Expr | Section], ...]
    #: The scalar dummies whose values go back to the caller.
    returned: tuple[tuple[ir.Symbol, Stored], ...] = ()


@dataclass(frozen=True)
class Declared:
    """A variable that the host keeps: a dummy, a local, a module variable or a component."""

    symbol: ir.Symbol
    #: None for a structure.
    type: Numeric | None
    bounds: Bounds = ()
    initial: Any = None
    components: tuple[Declared, ...] = ()
    #: Whether it is a pointer or a target, and so may share memory with others.
    is_shared: bool = False

    @property
    def is_output(self) -> bool:
        return self.symbol.intent is ir.Intent.WRITE

    @property
    def constant_bounds(self) -> list[tuple[Any, ...]]:
        """The lower bounds and extents of a component, or of a variable that outlasts a call."""
        return [
            tuple(b.value if isinstance(b, Constant) else None for b in pair)
            for pair in self.bounds
        ]

    @cached_property
    def is_deferred(self) -> bool:
        return bool(self.bounds) and self.bounds[0][0] is None


@dataclass(eq=False)
class RoutinePlan:
    routine: ir.Routine
    body: Body = ()
    #: Why each loop that is not a kernel is not.
    kept_loops: dict[ir.Node, Obstacle] = field(default_factory=dict)
