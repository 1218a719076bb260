"""Division and remainder of indices, simplified from their ranges.

With `0 <= i < n` and `0 <= j`, `(i + n*j)/n` is `j` and `mod(i + n*j, n)` is `i`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from psytrans import psyir as ir
from psytrans.analysis.datatypes import numeric_of
from psytrans.analysis.linear import Atom, Form, as_written, linear, product
from psytrans.psyir import Intrinsic, Operator
from psytrans.psyir.type_clauses import as_expression

#: A proof or a long division that takes more steps than this is given up.
MAX_STEPS = 60


class Ranges:
    """What is known of some integers at one point. Whatever it cannot prove, it leaves alone."""

    def __init__(self, outer: Ranges | None = None) -> None:
        #: A fact is kept as a bound on its highest atom, in terms of lower ones.
        self._height: dict[Atom, int] = outer._height if outer else {}
        self._bounds: dict[tuple[Atom, int], tuple[Form, ...]] = (
            dict(outer._bounds) if outer else {}
        )
        #: For each remainder that has a name: its value, and the name of its quotient.
        self._remainders: dict[Atom, tuple[Form, Atom]] = dict(outer._remainders) if outer else {}

    def introduce(self, index: Form, low: Form | None = None, high: Form | None = None) -> None:
        """Add a variable, forgetting the bounds that it had. Its own may name earlier ones."""
        (atom,) = index.terms
        self._height[atom] = max([0, *self._height.values()]) + 1
        for sign in (1, -1):
            self._bounds.pop((atom, sign), None)
        if low is not None and high is not None:
            self.assume(index - low, high - index, high - low)

    def assume(self, *forms: Form) -> None:
        """Take it that no form is negative."""
        for form in forms:
            if not form.terms:
                continue
            atom = self._highest(form)
            coefficient, rest = _split(form, atom)
            if (sign := coefficient.value) in (1, -1):
                known = self._bounds.get((atom, sign), ())
                self._bounds[atom, sign] = tuple(dict.fromkeys([rest * -sign, *known]))

    def proves(self, *forms: Form) -> bool:
        """Whether no form can be negative."""
        return all(self._proves(form, iter(range(1, MAX_STEPS))) for form in forms)

    def _proves(self, form: Form, steps: Iterator[int]) -> bool:
        if not form.terms:
            return form.constant >= 0
        if not next(steps, 0):
            return False
        atom = self._highest(form)
        coefficient, rest = _split(form, atom)
        for sign in (1, -1):
            bounds = self._bounds.get((atom, sign), ())
            if bounds and self._proves(coefficient * sign, steps):
                return any(self._proves(rest + coefficient * bound, steps) for bound in bounds)
        return False

    def _highest(self, form: Form) -> Atom:
        atoms = [factor for atom in form.terms for factor in atom.factors]
        return max(atoms, key=lambda atom: self._height.setdefault(atom, -len(self._height)))

    def divide(self, dividend: Form, divisor: Form) -> tuple[Form, Form] | None:
        """The floor of a quotient and its remainder, if they can be told without dividing.

        The divisor is then positive.
        """
        if divisor == 0:
            return None
        for quotient, remainder in (_long_division(dividend, divisor), (Form(0), dividend)):
            for excess in (0, -1, 1):
                left = remainder - divisor * excess
                if self.proves(left, divisor - left - 1):
                    return quotient + excess, left
        return None

    def name_division(self, dividend: Form, divisor: Form, quotient: Form, remainder: Form) -> None:
        """Note that two new variables hold the results of a division with no negative part."""
        self.introduce(quotient)
        self.assume(quotient)
        self.introduce(remainder, Form(0), divisor - 1)
        value = dividend - divisor * quotient
        self._remainders[next(iter(remainder.terms))] = value, next(iter(quotient.terms))

    def recombined(self, form: Form) -> Form:
        """The dividend in place of `remainder + divisor*quotient`."""
        named = {atom: self._remainders[atom] for atom in form.atoms() if atom in self._remainders}
        whole = form.substituted({atom: value for atom, (value, _) in named.items()})
        quotients = {quotient for _, quotient in named.values()}
        return whole if quotients.isdisjoint(whole.atoms()) else form

    def form(self, node: ir.DataNode) -> Form:
        """An integer expression, with the divisions that the ranges settle done."""
        return linear(node, fold=False, divide=self._divided)

    def _divided(self, how: Operator | Intrinsic, dividend: Form, divisor: Form) -> Form | None:
        results = self.divide(dividend, divisor)
        if results is None:
            return None
        # `/` and MOD round towards zero, which is down only if the dividend is not negative.
        if how is not Intrinsic.MODULO and results[1] != 0 and not self.proves(dividend):
            return None
        return results[how is not Operator.DIV]


def simplified_within(
    node: ir.DataNode, limits: Mapping[ir.Symbol, tuple[ir.DataNode | int, ir.DataNode | int]]
) -> ir.DataNode:
    """A new integer expression, given the least and greatest value of some variables.

    A limit may name the variables before it. The expression must have no side effects.
    """
    if len({numeric_of(part) for part in node.walk((ir.Literal, ir.Reference))} - {None}) > 1:
        return node.copy()  # Regrouping could move a product into a narrower kind.
    ranges = Ranges()
    for symbol, pair in limits.items():
        low, high = (ranges.form(as_expression(limit)) for limit in pair)
        ranges.introduce(as_written(ir.Reference(symbol)), low, high)
    return ranges.form(node).expression()


def _split(form: Form, atom: Atom) -> tuple[Form, Form]:
    """The form as `coefficient*atom + rest`."""
    coefficient = Form(0)
    for term, count in form.terms.items():
        if (cofactor := _cofactor(term, atom)) is not None:
            coefficient += cofactor * count
    return coefficient, form - coefficient * Form(atom)


def _cofactor(term: Atom, divisor: Atom) -> Form | None:
    own, taken = Counter(term.factors), Counter(divisor.factors)
    return product(map(Form, (own - taken).elements())) if taken <= own else None


def _long_division(dividend: Form, divisor: Form) -> tuple[Form, Form]:
    if not divisor.terms:
        unit = divisor.constant
        whole = {atom: count // unit for atom, count in dividend.terms.items() if not count % unit}
        quotient = Form(dividend.constant // unit, whole)
        return quotient, dividend - divisor * quotient
    leading = max(divisor.terms, key=lambda atom: len(atom.factors))
    unit, quotient = divisor.terms[leading], Form(0)
    for _ in range(MAX_STEPS):
        multiples = (
            cofactor * (count // unit)
            for atom, count in dividend.terms.items()
            if not count % unit and (cofactor := _cofactor(atom, leading)) is not None
        )
        if (multiple := next(multiples, None)) is None:
            break
        quotient, dividend = quotient + multiple, dividend - divisor * multiple
    return quotient, dividend
