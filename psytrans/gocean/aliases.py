"""Arguments of one invoke that may share storage, though its dummies are taken not to.

Whether `u(new)` is `u(old)`, or where a pointer leads, shows only at run time. To assume the worst
would keep the usual time step from being fused or shared out, so the algorithm checks instead.
"""

from collections.abc import Iterator
from itertools import combinations

from psytrans import psyir as ir
from psytrans.analysis import Variable, integer_value, may_overlap
from psytrans.gocean.algorithm import CHECK, FIELD, Actual, Invoke
from psytrans.gocean.stencils import Usage

CHECK_MODULE = f"""
module {{name}}
  use field_mod, only: r2d_field
  implicit none

contains

  subroutine {CHECK}(first, second, names)
    use, intrinsic :: iso_fortran_env, only: error_unit
    type(r2d_field), intent(in), target :: first, second
    character(*), intent(in) :: names
    type(r2d_field), pointer :: field

    field => first
    if (associated(field, second)) then
      write (error_unit, '(2a)') names, ' are one field, which the invoke both writes and reads'
      error stop 'Give the field one name within an invoke, or split the invoke.'
    end if
  end subroutine {CHECK}

end module {{name}}
"""


def separate_arguments(invoke: Invoke, usages: dict[Actual, list[Usage]]) -> None:
    """Settle which scalars an invoke gets a copy of, and which fields must prove to be two."""
    written = {each for each, uses in usages.items() if any(use.is_written for use in uses)}
    for first, second in combinations(invoke.actuals, 2):
        if not written & {first, second} or not _may_overlap(first, second):
            continue
        if first.kind == second.kind == FIELD:
            if _crosses_points(usages[first], usages[second]):
                invoke.distinct.append((first, second))
        for actual in {first, second} - written:
            actual.is_copied |= actual.kind != FIELD


def _crosses_points(first: list[Usage], second: list[Usage]) -> bool:
    """Whether what one is given at a point could be seen through the other, from another point."""
    return any(
        one.stray_write or (one.is_written and other.depth)
        for ones, others in ((first, second), (second, first))
        for one in ones
        for other in others
    )


def _may_overlap(first: Actual, second: Actual) -> bool:
    a, b = first.node, second.node
    if not isinstance(a, ir.Reference) or not isinstance(b, ir.Reference):
        return False
    if not first.kind == second.kind == FIELD:
        return may_overlap(Variable.of(a), Variable.of(b))
    # The analysis would take any two fields to overlap, since they point to one grid.
    fork = next(_forks(a, b), None)
    if fork is None:
        return True
    # Only a pointer can join two designators again, once they have parted.
    return any(
        isinstance(one.symbol, ir.AssociateName)
        or (_may_have(one, fork, "pointer") and _may_have(other, 0, "pointer", "target"))
        for one, other in ((a, b), (b, a))
    )


def _may_have(designator: ir.Reference, start: int, *attributes: str) -> bool:
    parts = designator.components()[start:]
    return any(not part or not part.is_known or part.has(*attributes) for part in parts)


def _forks(a: ir.Reference, b: ir.Reference) -> Iterator[int]:
    """The places along two designators from which they are known to name different things."""
    if a.symbol.identity != b.symbol.identity:
        yield 0
    for at, (left, right) in enumerate(zip(a.path, b.path, strict=False)):
        if at and left.name.lower() != right.name.lower():
            yield at
        for indices in zip(left.indices, right.indices, strict=False):
            values = set(map(integer_value, indices))
            if None not in values and len(values) == 2:
                yield at + 1
