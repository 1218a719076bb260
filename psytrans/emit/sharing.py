"""What the iterations of a loop under a directive share, and what each has a copy of."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    Reduction,
    constant_size,
    effects_of,
    integer_value,
    invariance_obstacles,
    is_live_after,
    iteration_effects,
    numeric_of,
    parallelism_of,
)
from psytrans.analysis.calls import is_hidden_intrinsic
from psytrans.analysis.failures import may_fail, may_fail_given
from psytrans.analysis.parallelism import can_be_copied, local_symbol
from psytrans.config import current_config
from psytrans.emit.nesting import around, is_teams
from psytrans.emit.trip_counts import limit_obstacles
from psytrans.emit.waivers import is_waived, symbols_named

#: A thread's copies are on its stack. These are the most elements that one may have.
MAX_REDUCED_ELEMENTS, MAX_PRIVATE_ELEMENTS = 1 << 16, 1 << 18
#: A work array of at most this many elements is copied unasked, as a scalar is.
MAX_SMALL_ELEMENTS = 64
_CONJUNCTIONS = (ir.Operator.AND, ir.Operator.PARENTHESES)


@dataclass
class Sharing:
    """The clauses of a loop directive. The counters of `nest` are private without being listed."""

    nest: list[ir.Loop]
    private: list[ir.Symbol] = field(default_factory=list)
    firstprivate: list[ir.Symbol] = field(default_factory=list)
    lastprivate: list[ir.Symbol] = field(default_factory=list)
    reductions: list[Reduction] = field(default_factory=list)
    obstacles: list[Obstacle] = field(default_factory=list)

    @property
    def must_be_shared(self) -> list[ir.Symbol]:
        """The variables that cannot also be private in the enclosing region."""
        return [*self.firstprivate, *self.lastprivate, *(r.symbol for r in self.reductions)]

    @property
    def unseen(self) -> list[ir.Symbol]:
        """The variables whose originals the loop leaves alone."""
        own = [*self.private, *(loop.variable for loop in self.nest)]
        return [symbol.definition for symbol in own if symbol not in self.must_be_shared]


def loop_of(directive: ir.LoopDirective) -> ir.Loop | None:
    body = directive.dir_body.nodes
    return body[0] if len(body) == 1 and isinstance(body[0], ir.Loop) else None


def sharing_of(directive: ir.LoopDirective, loop: ir.Loop | None = None) -> Sharing:
    """The sharing of a directive's loop; or of `loop`, if the directive were put on it."""
    loop = loop or loop_of(directive)
    if loop is None:
        reason = f"'{directive.spelling}' must hold exactly one DO loop"
        return Sharing([], obstacles=[Obstacle("not-one-loop", directive, reason)])
    return loop.root.cached(("sharing", directive, loop), lambda: _Planner(directive, loop).plan())


def runs_in_order(directive: ir.Directive) -> bool:
    """Whether a loop directive leaves it to the compiler to prove any independence."""
    if not isinstance(directive, ir.ACCLoopDirective):
        return False
    return directive.sequential or not (directive.independent or directive.gang or directive.vector)


def is_regrouped(reduction: Reduction) -> bool:
    """Whether its result depends on the order of its terms."""
    numeric = numeric_of(reduction.symbol.datatype.element)
    is_exact = numeric is not None and not (numeric.is_real or numeric.is_complex)
    return not is_exact and reduction.operator in (ir.Operator.ADD, ir.Operator.MUL)


def needs_fixed_order(directive: ir.LoopDirective, sharing: Sharing) -> bool:
    return directive.reprod and any(map(is_regrouped, sharing.reductions))


class _Planner:
    def __init__(self, directive: ir.LoopDirective, loop: ir.Loop) -> None:
        self.directive, self.loop = directive, loop
        self.sharing = Sharing([loop], obstacles=list(_form_obstacles(loop)))
        #: Whether the directive can have `firstprivate` and `lastprivate` together.
        self.copies_in_and_out = not is_teams(directive) and isinstance(
            directive, ir.OMPDoDirective | ir.OMPTaskloopDirective
        )

    def plan(self) -> Sharing:
        if not self.sharing.obstacles and not runs_in_order(self.directive):
            self.sharing.obstacles += self._share()
        if all(is_waived(o, self.directive.waiver) for o in self.sharing.obstacles):
            while len(self.sharing.nest) < self.directive.collapse and self._collapse_one():
                pass
        return self.sharing

    def _share(self) -> Iterator[Obstacle]:
        may_overrule = self.directive.waiver != ir.Waiver() or bool(self.directive.force_private)
        loop, sharing = self.loop, self.sharing
        found = parallelism_of(loop, enough=None if may_overrule else 1)
        forced = [s for s in symbols_named(self.directive.force_private, loop) if s.is_known]
        forced = [s for s in forced if s is not loop.variable and effects_of(loop).touching(s)]
        vouched = {symbol.definition for symbol in forced}
        yield from (o for o in found.obstacles if o.symbol not in vouched)
        for bound in loop.nodes[:3]:
            yield from invariance_obstacles(bound, [loop])
        yield from () if found.obstacles else limit_obstacles(self.directive, loop)
        for symbol in found.private:
            is_wanted = self.directive.privatise_arrays or symbol in forced
            if symbol.is_array and not is_wanted and not _is_small(symbol):
                reason = f"each iteration needs its own copy of the work array '{symbol.name}'"
                advice = "pass privatise_arrays=True"
                yield Obstacle("private-array", loop, reason, advice, symbol=symbol)
            yield from self._copy_obstacles(symbol)
        sharing.private += [symbol for symbol in found.private if symbol not in found.live_out]
        for symbol in found.live_out:
            yield from self._keep_last_value(symbol)
        for reduction in found.reductions:
            if reduction.symbol not in forced:
                yield from self._reduce(reduction)
        for symbol in sharing.must_be_shared:
            if symbol.has("optional") and not _is_surely_present(symbol, loop):
                reason = f"'{symbol.name}' may be absent, and the clause for it would still use it"
                advice = (
                    f"use a local variable, or put the loop under `if (present({symbol.name}))`"
                )
                yield Obstacle(
                    "optional-argument", loop, reason, advice, proven=False, symbol=symbol
                )
        for symbol in dict.fromkeys([*forced, *self._overruled_scalars(found.obstacles)]):
            if symbol not in found.private:
                has_first = isinstance(self.directive, ir.OMPDoDirective | ir.OMPTaskloopDirective)
                (sharing.firstprivate if has_first else sharing.private).append(symbol)

    def _overruled_scalars(self, obstacles: list[Obstacle]) -> list[ir.Symbol]:
        """Scalars that carry nothing, the user says. Sharing one that is scratch would race."""
        waived = {o.symbol for o in obstacles if is_waived(o, self.directive.waiver)}
        body = iteration_effects(self.loop)
        writes = [access for access in body.writes if access.variable.symbol in waived]
        guarded = {a.variable.symbol for a in writes if self._is_critical(a.node)}
        return [
            symbol
            for symbol in dict.fromkeys(filter(None, map(local_symbol, writes)))
            if symbol.is_scalar
            and symbol is not self.loop.variable
            and symbol.definition not in guarded
            and can_be_copied(symbol, body)
            and not is_live_after(self.loop, symbol)
        ]

    def _is_critical(self, node: ir.Node) -> bool:
        return node.ancestor(ir.OMPCriticalDirective, limit=self.loop) is not None

    def _copy_obstacles(self, symbol: ir.Symbol) -> Iterator[Obstacle]:
        if symbol.scope is not None and symbol.scope.is_descendant_of(self.loop):
            reason = f"'{symbol.name}' is saved, and is declared where no clause can name it"
            yield Obstacle("saved-in-block", symbol.scope, reason)
        if (constant_size(symbol) or 0) > MAX_PRIVATE_ELEMENTS:
            reason = f"a copy of '{symbol.name}' may not fit on a thread's stack"
            yield Obstacle("large-private", self.loop, reason, proven=False, symbol=symbol)

    def _keep_last_value(self, symbol: ir.Symbol) -> Iterator[Obstacle]:
        is_counter = symbol is self.loop.variable
        # With no iteration the counter must be set apart, which only one thread can do.
        is_set_apart = type(self.directive) is ir.OMPParallelDoDirective
        if self.copies_in_and_out and (not is_counter or is_set_apart or _always_runs(self.loop)):
            self.sharing.lastprivate.append(symbol)
            if not is_counter:
                self.sharing.firstprivate.append(symbol)
            return
        if not is_counter:
            self.sharing.private.append(symbol)
        reason = f"'{symbol.name}' is read after the loop, and '{self.directive.spelling}' loses it"
        advice = "use OMPParallelLoopTrans, or a variable that only the loop uses"
        yield Obstacle("last-value", self.loop, reason, advice, proven=False, symbol=symbol)

    def _reduce(self, reduction: Reduction) -> Iterator[Obstacle]:
        symbol, statement = reduction.symbol, reduction.statements[0]

        def obstacle(code: str, reason: str, advice: str = "") -> Obstacle:
            return Obstacle(code, statement, reason, advice, symbol=symbol)

        accesses = iteration_effects(self.loop).touching(symbol)
        is_alone = not is_teams(self.directive)
        if is_alone and all(self._is_critical(access.node) for access in accesses):
            if not (is_regrouped(reduction) and self._wants_reproducible()):
                return
        if (
            symbol.is_array
            and (constant_size(symbol) or MAX_REDUCED_ELEMENTS + 1) > MAX_REDUCED_ELEMENTS
        ):
            reason = f"iterations may update the same element of '{symbol.name}'"
            yield obstacle("carried-dependence", f"{reason}, which may be too large to copy")
            return
        self.sharing.reductions.append(reduction)
        if reduction.operator not in self.directive.reduction_ops:
            reason = f"the loop is a reduction into '{symbol.name}'"
            yield obstacle("reduction", reason, "pass enable_reductions=True")
        yield from self._copy_obstacles(symbol)
        operator = reduction.operator
        if isinstance(operator, ir.Intrinsic) and is_hidden_intrinsic(operator, self.loop):
            reason = f"the clause needs {operator.name}, which is not the intrinsic"
            yield obstacle("captured-name", reason)
        if isinstance(self.directive, ir.OMPTaskloopDirective) and self.directive.nogroup:
            yield obstacle("bad-clause", "a reduction cannot have 'nogroup'", "pass nogroup=False")
        if is_regrouped(reduction) and current_config().reproducible:
            reason = f"regrouping the terms of '{symbol.name}' may change its last bits"
            yield obstacle("regrouped-reduction", reason, "leave out --reproducible")
        elif is_regrouped(reduction) and self.directive.reprod:
            if lack := self._why_no_fixed_order(symbol):
                reason = f"'{symbol.name}' cannot be reduced in a fixed order, since {lack}"
                yield obstacle("irreproducible", reason, "pass reprod=False")

    def _why_no_fixed_order(self, total: ir.Symbol) -> str | None:
        outer = around(self.directive, self.loop)
        if not (self.copies_in_and_out and isinstance(self.directive, ir.OMPDoDirective)):
            return "that needs 'do' or 'parallel do'"
        if any(isinstance(directive, ir.LoopDirective) for directive in outer):
            return "the threads of the outer loop would share its partial results"
        if self.sharing.lastprivate:
            return f"the last value of '{self.sharing.lastprivate[0].name}' is needed too"
        if is_hidden_intrinsic(ir.Intrinsic.MIN, self.loop):
            return "that needs MIN, which is not the intrinsic here"
        return "it is an array" if total.is_array else None

    def _wants_reproducible(self) -> bool:
        return current_config().reproducible or self.directive.reprod

    def _collapse_one(self) -> bool:
        """Add the next inner loop to the nest, if that needs no other clause."""
        sharing, body = self.sharing, self.sharing.nest[-1].loop_body.nodes
        inner = body[0] if len(body) == 1 else None
        if not isinstance(inner, ir.Loop) or inner.directives or any(_form_obstacles(inner)):
            return False
        if sharing.lastprivate or needs_fixed_order(self.directive, sharing):
            return False
        if any(invariance_obstacles(bound, [self.loop]) for bound in inner.nodes[:3]):
            return False
        if not all(map(_always_runs, sharing.nest)) and _may_fail_early(inner, self.loop):
            return False
        if not runs_in_order(self.directive):
            own = _Planner(self.directive, inner)
            if not all(is_waived(o, self.directive.waiver) for o in list(own._share())):
                return False
            needed = {*own.sharing.private, *own.sharing.must_be_shared}
            if own.sharing.lastprivate or not needed <= {*sharing.private, *sharing.must_be_shared}:
                return False
        elif iteration_effects(inner).jumps:
            return False
        sharing.nest.append(inner)
        sharing.private = [symbol for symbol in sharing.private if symbol is not inner.variable]
        return True


def _form_obstacles(loop: ir.Loop) -> Iterator[Obstacle]:
    counter = loop.variable
    numeric = numeric_of(counter.datatype)
    if isinstance(loop, ir.ConcurrentLoop):
        yield Obstacle("do-concurrent", loop, "a loop directive cannot apply to DO CONCURRENT")
    elif (numeric and not numeric.is_integer) or isinstance(counter, ir.AssociateName):
        yield Obstacle("bad-counter", loop, f"'{counter.name}' is not an integer variable")
    elif counter.has("pointer") or counter.is_named_in("namelist", "equivalence"):
        yield Obstacle("bad-counter", loop, f"the counter '{counter.name}' cannot be private")


def _is_surely_present(dummy: ir.Symbol, node: ir.Node) -> bool:
    """Whether an IF around a node has PRESENT among the tests that must all hold."""
    branches = (outer for outer in node.ancestors() if isinstance(outer, ir.IfBlock))
    tests = [branch.condition for branch in branches if node.is_descendant_of(branch.if_body)]
    for test in tests:
        if isinstance(test, ir.Operation) and test.operator in _CONJUNCTIONS:
            tests += test.operands
        elif isinstance(test, ir.IntrinsicCall) and test.intrinsic is ir.Intrinsic.PRESENT:
            if test.arguments[0] == ir.Reference(dummy):
                return True
    return False


def _always_runs(loop: ir.Loop) -> bool:
    start, stop, step = map(integer_value, loop.nodes[:3])
    if start is None or stop is None or step is None:
        return False
    return (stop - start) * step >= 0


def _may_fail_early(inner: ir.Loop, outer: ir.Loop) -> bool:
    """A collapsed loop's trips are counted even if the outer loop has none."""
    present = {use.symbol for bound in outer.nodes[:3] for use in bound.walk(ir.Reference)}

    def is_risky(use: ir.Reference) -> bool:
        return use.symbol not in present and use.symbol.is_known and may_fail(use)

    has_step = bool(integer_value(inner.step_expr))
    return not has_step or any(may_fail_given(bound, is_risky) for bound in inner.nodes[:2])


def _is_small(symbol: ir.Symbol) -> bool:
    size = constant_size(symbol)
    return size is not None and size <= MAX_SMALL_ELEMENTS
