"""Branches in a vector loop, spelt so that LLVM turns them into masks.

LLVM merges arms that look alike into one load or store with a choice of address. That is a gather
or a scatter at best, and often leaves the loop scalar. Arms that stay apart become masked loads and
stores, so the first arm is made to differ in ways that change no value.

LLVM also shares an address between an arm and later code, in a form that it cannot then follow.
So addresses are taken before any branch.
"""

from dataclasses import dataclass, field, replace

from psytrans.analysis.arithmetic import LONG
from psytrans.lowering import code
from psytrans.lowering.algebra import walk
from psytrans.psyir import Operator

#: Its value is 1, which the compiler cannot tell. Lowering makes no name with a capital.
ONE = code.Scalar(LONG, "One")


@dataclass
class VectorLoop:
    """The vector loop that is being printed."""

    #: The C variable that counts its trips.
    count: str
    #: The C variables that point to elements.
    pointers: dict[code.Element, str] = field(default_factory=dict)


def declare_one(count: str) -> str:
    """`count` is a loop's trip count, so it is positive wherever ONE is used."""
    return f"long {ONE.name} = 1 + ({count} >> 62);"


def store_fence(count: str) -> str:
    """A truth that makes no instruction, and that no store is moved past."""
    return f"__builtin_assume({count} < 1L << 62);"


def distinct_value(first: code.Expr, second: code.Expr) -> code.Expr:
    """The first of two alternatives, such that its loads are not merged with the second's."""
    if first.type.is_complex or not (_loads(first) and _loads(second)):
        return first
    return code.Operation(first.type, Operator.MUL, (first, code.Convert(first.type, ONE)))


def distinct_arm(branch: code.If) -> code.Body:
    others = {s.target: s.value for s in walk(branch.otherwise) if isinstance(s, code.Set)}
    return tuple(
        replace(s, value=distinct_value(s.value, others[s.target]))
        if isinstance(s, code.Set) and s.target in others
        else s
        for s in branch.body
    )


def stores_differ(branch: code.If) -> bool:
    first, second = _stores(branch.body), _stores(branch.otherwise)
    return bool(first and second) and first != second


def early_elements(body: code.Body) -> list[code.Element]:
    """The elements whose addresses a trip can take at its start, if it has any branch."""
    parts = list(walk(body))
    if not any(map(_is_branch, parts)):
        return []
    changed = {part.target for part in parts if isinstance(part, code.Set | code.Address)}
    changed |= {part.counter for part in parts if isinstance(part, code.For)}

    def is_plain(part: code.Expr) -> bool:
        if isinstance(part, code.Operation):
            return part.operator in (Operator.ADD, Operator.SUB, Operator.MUL)
        is_simple = isinstance(part, code.Constant | code.Convert | code.Scalar)
        return is_simple and part not in changed and not getattr(part, "is_reference", False)

    elements = dict.fromkeys(part for part in parts if isinstance(part, code.Element))
    return [element for element in elements if all(map(is_plain, walk(element.offset)))]


def _is_branch(part: object) -> bool:
    if isinstance(part, code.Operation):
        return part.operator in (Operator.AND, Operator.OR)
    return isinstance(part, code.If | code.Select)


def _loads(value: code.Expr) -> bool:
    return any(isinstance(part, code.Element) for part in walk(value))


def _stores(body: code.Body) -> list[code.Element]:
    targets = [part.target for part in walk(body) if isinstance(part, code.Set)]
    return [target for target in targets if isinstance(target, code.Element)]
