"""The kernel IR: small, immutable and fully typed. Host code is written in it too."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from psytrans import psyir as ir
from psytrans.analysis import Numeric

Space = Literal["global", "private", "local", "constant"]


@dataclass(frozen=True)
class Expr:
    type: Numeric


@dataclass(frozen=True)
class Constant(Expr):
    value: Any = field(compare=False)
    #: So that 0.0 differs from -0.0.
    spelling: str = ""


@dataclass(frozen=True)
class Scalar(Expr):
    """A variable or parameter of a kernel or function, or a temporary of the host."""

    name: str
    #: Whether it is a parameter that points to the caller's variable.
    is_reference: bool = False


@dataclass(frozen=True)
class Array:
    """A run of elements in device memory."""

    type: Numeric
    name: str
    space: Space = "global"
    #: The length of a private or local array, or the elements of a constant one.
    size: int = 0
    values: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Element(Expr):
    array: Array
    offset: Expr


@dataclass(frozen=True)
class Address(Expr):
    """A pointer to an element or a scalar; a null pointer if there is neither."""

    target: Element | Scalar | None


@dataclass(frozen=True)
class Operation(Expr):
    """The operands have one type, except that an exponent may be an integer."""

    operator: ir.Operator
    operands: tuple[Expr, ...]


@dataclass(frozen=True)
class Convert(Expr):
    """To the operand's own type, it rounds a product, which then cannot be contracted."""

    operand: Expr


@dataclass(frozen=True)
class Select(Expr):
    """Only the chosen operand is evaluated."""

    condition: Expr
    chosen: Expr
    otherwise: Expr


@dataclass(frozen=True)
class Builtin(Expr):
    """An elemental intrinsic. The operands follow its dummies, KIND left out."""

    intrinsic: ir.Intrinsic
    operands: tuple[Expr, ...]


@dataclass(frozen=True)
class Query(Expr):
    """A fact about the launch, named as OpenCL does; on the host, "compute_units"."""

    name: Literal["global_id", "global_size", "local_id", "local_size", "group_id", "compute_units"]


class Statement:
    """The base of the statements."""


Body = tuple[Statement, ...]


@dataclass(frozen=True)
class Set(Statement):
    target: Expr
    value: Expr


@dataclass(frozen=True)
class If(Statement):
    condition: Expr
    body: Body
    otherwise: Body = ()


@dataclass(frozen=True)
class For(Statement):
    """`trips` runs of the body; none if it is negative. The counter is stepped after each."""

    counter: Expr
    start: Expr
    step: Expr
    trips: Expr
    body: Body
    #: Whether the trips are independent, so that several can share vector instructions.
    is_vector: bool = False


@dataclass(frozen=True)
class While(Statement):
    condition: Expr
    body: Body


@dataclass(frozen=True)
class Block(Statement):
    """Statements that a Leave of the same name jumps to the end of."""

    name: str
    body: Body


@dataclass(frozen=True)
class Leave(Statement):
    name: str


@dataclass(frozen=True)
class Barrier(Statement):
    """Waits for the work-group, and for its writes to local memory."""


@dataclass(frozen=True)
class Pointer:
    """An array parameter."""

    array: Array
    is_written: bool = True
    #: Whether no other parameter reaches an element that is written through either.
    is_restricted: bool = False


@dataclass(frozen=True, eq=False)
class Function:
    """A routine on the device."""

    name: str
    parameters: tuple[Scalar | Pointer, ...]
    variables: tuple[Scalar | Array, ...]
    body: Body
    result: Scalar | None = None


@dataclass(frozen=True)
class Invoke(Expr, Statement):
    """A call of a device function. A subroutine's type means nothing."""

    function: Function
    arguments: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Kernel(Function):
    """A function that the host launches."""

    #: The first and last lines of the Fortran that it came from.
    lines: tuple[int, int] = (0, 0)
    path: str = ""
    #: What it computes, as a functional expression.
    expression: str = ""
    #: The bytes that its vector loops work on at once; None for the usual number.
    vector_bytes: int | None = None
