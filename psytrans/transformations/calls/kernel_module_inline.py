"""Copy a called routine into the caller's module."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError, refuse
from psytrans.analysis.calls import (
    bodies_of,
    is_shared_generic,
    mismatch_in,
    resolve_call,
    specifics_of,
    why_not_found,
)
from psytrans.psyir.symbol_table import MAX_NAME_LENGTH, numbered_names
from psytrans.transformations.base import Transformation
from psytrans.transformations.calls.copies import (
    SUFFIX,
    Copies,
    fresh_name,
    routines_behind,
    set_access,
    unit_of,
)
from psytrans.transformations.calls.generics import listed_specifics
from psytrans.transformations.calls.guards import Guard, guard_of, guarded, one_holds
from psytrans.transformations.primitives import enclosing_statement

_MODULE_SUFFIX = "_inlined_mod"


@dataclass
class KernelModuleInlineTrans(Transformation):
    """Copy a called routine into the caller's module, as a private routine, and call the copy.

        use lib, only: smooth               use lib, only: smooth
        contains                            private :: smooth_inlined_
        ...                           ->    contains
          call smooth(u)                    ...
                                              call smooth_inlined_(u)
                                            subroutine smooth_inlined_(f)

    A caller outside any module gets a new module, just ahead of it in the file.
    """

    action = "copy this routine into the caller's module"

    #: Redirect every call of the routine in the module, not only the given one.
    update_all: bool = True
    #: Use a routine already in the module, if it equals the copy in all but names.
    reuse_existing: bool = True

    def check(self, node: ir.Call) -> Iterator[Obstacle]:
        if is_added_bound(node):
            return
        if isinstance(node, ir.IntrinsicCall):
            yield Obstacle("intrinsic", node, why_not_found(node))
        elif node.ancestor(ir.Routine) is None or node.scope.file is None:
            yield Obstacle("no-caller", node, "the call is not in a routine of a file")
        elif node.ancestor(ir.Interface):
            yield Obstacle("interface-body", node, "an interface body must match its routine")
        elif not _is_local(node) and resolve_call(node) is None:
            yield Obstacle("unknown-callee", node, why_not_found(node))

    def rewrite(self, node: ir.Call) -> list[ir.Routine]:
        if is_added_bound(node) or _is_local(node):
            return []
        unit = unit_of(node)
        others = _other_references(node.routine, unit) if self.update_all else []
        redirector = _Redirector(unit, self.reuse_existing)
        redirector.redirect(node.routine)
        for reference in others:
            # A call that cannot take the copy goes on reaching the original, which is as good.
            with suppress(ObstacleError), ir.transaction():
                redirector.redirect(reference)
        return cast("list[ir.Routine]", resolve_call(node))


def is_added_bound(call: ir.Call) -> bool:
    """Whether it is a `min` or the like that a transformation put in a loop's bounds.

    A script that inlines all of `walk(Call)` after fusing expects none, so it is passed over.
    """
    is_added = isinstance(call, ir.IntrinsicCall) and not call.source
    return is_added and isinstance(enclosing_statement(call), ir.Loop)


def is_generated(unit: ir.Node) -> bool:
    """Whether it is a module that was made for a caller outside any module."""
    return isinstance(unit, ir.Container) and _MODULE_SUFFIX in unit.name


def _is_local(call: ir.Call) -> bool:
    symbol, unit = call.routine.symbol, unit_of(call)
    if any(isinstance(node, ir.StatementFunction) for node in symbol.declarations):
        return True
    homes = [unit, *_generated_modules(unit)]
    routines = resolve_call(call) or ()
    return bool(routines) and all(
        any(routine.is_descendant_of(home) for home in homes) for routine in routines
    )


def _generated_modules(unit: ir.Scope) -> list[ir.Container]:
    """The modules made for callers outside any module, that such a caller can use."""
    if isinstance(unit, ir.Container):
        return []
    units = cast(ir.FileContainer, unit.file).units
    earlier = units[: next(at for at, other in enumerate(units) if other is unit)]
    modules = [m for m in earlier if isinstance(m, ir.Container) and is_generated(m)]
    return [module for module in modules if one_holds([guard_of(module)], guard_of(unit))]


def _other_references(reference: ir.Reference, unit: ir.Scope) -> list[ir.Reference]:
    """The unit's other calls of the same routine, under whatever names it is imported."""
    symbol, table = reference.symbol, unit.symbol_table
    names = {symbol.name.lower(), symbol.definition.name.lower(), *table.renamed_imports()}
    return [
        cast(ir.Reference, node)
        for name in sorted(names)
        for node, other in table.nodes_naming(name)
        if node is not reference and _is_called(node) and _is_same_routine(other, symbol)
    ]


def _is_called(node: ir.Node) -> bool:
    parent = node.parent
    if type(node) is not ir.Reference or node.ancestor((ir.Interface, ir.Include)):
        return False
    if isinstance(parent, ir.CodeBlock) and not (node.origin and node.origin.is_pinned):
        return parent.pieces[node.position + 1].lstrip().startswith("(")
    return isinstance(parent, ir.Call) and parent.routine is node


def _is_same_routine(symbol: ir.Symbol, other: ir.Symbol) -> bool:
    if not isinstance(symbol, ir.Symbol):
        return False
    if symbol.identity == other.identity:
        return True
    # Each scope has a symbol of its own for an external routine.
    bodies = [[b for r in specifics_of(s) or () for b in bodies_of(r)] for s in (symbol, other)]
    return bool(bodies[0]) and set(bodies[0]) == set(bodies[1])


class _Redirector:
    """Makes calls in one unit reach copies, and makes each copy at most once."""

    def __init__(self, unit: ir.Scope, reuse_existing: bool) -> None:
        self.unit, self.reuse_existing = unit, reuse_existing
        #: Each name that was made, with the originals behind it and the conditions it needs.
        self.made: list[tuple[ir.Symbol, set[ir.Symbol], Guard]] = []

    def redirect(self, reference: ir.Reference) -> None:
        call = reference.parent if isinstance(reference.parent, ir.Call) else None
        declared = specifics_of(reference.symbol, reference.scope) or []
        reached = (resolve_call(call, bodies=False) if call else declared) or []
        if not reached or not all(map(bodies_of, reached)):
            refuse("unknown-callee", reference, "its source was not found")
        if call is None and is_shared_generic(reference.symbol):
            refuse("unknown-callee", reference, "it may not be a call")
        _check_interface(reference, reached)
        guard = _needed_guard(reference, self.unit)
        symbol = self._existing(reference, _originals(reached))
        if symbol is None:
            symbol = self._make(reference, _originals(declared), _originals(reached), guard)
        if not isinstance(self.unit, ir.Container):
            symbol = self._imported(symbol)
        if reference.scope.symbol_table.resolve(symbol.name) is not symbol:
            reason = f"'{symbol.name}' means something else here"
            refuse("captured-name", reference, reason)
        _respell_keywords(reference, reached, symbol)
        reference.symbol = symbol

    def _existing(self, reference: ir.Reference, reached: list[ir.Symbol]) -> ir.Symbol | None:
        conditions = guard_of(reference)
        for symbol, originals, guard in self.made:
            if originals >= set(reached) and one_holds([guard], conditions):
                return symbol
        return None

    def _make(
        self,
        reference: ir.Reference,
        every: list[ir.Symbol],
        reached: list[ir.Symbol],
        guard: Guard,
    ) -> ir.Symbol:
        # A generic comes whole if it can. If not, the specifics that this call may reach will do.
        for originals in (every, reached):
            try:
                with ir.transaction():
                    symbol = self._copy(reference, originals, guard)
                break
            except ObstacleError:
                if len(originals) == len(reached):
                    raise
        self.made.append((symbol, set(originals), guard))
        return symbol

    def _copy(self, reference: ir.Reference, originals: list[ir.Symbol], guard: Guard) -> ir.Symbol:
        module, is_generic = self._destination(), reference.symbol.is_generic
        visibility = ir.Visibility("private" if module is self.unit else "public")
        others = [] if is_generic else _generated_modules(self.unit)
        specifics = Copies(module, reference.scope, guard).obtain(
            originals,
            ir.Visibility.PRIVATE if is_generic else visibility,
            [module, *others] if self.reuse_existing else [],
        )
        if not module.nodes:
            module.detach()
        if not is_generic:
            return specifics[0]
        generic = _equal_generic(module, specifics, guard) if self.reuse_existing else None
        if generic is None:
            name = fresh_name(reference.symbol.definition.name, [module, self.unit])
            generic = _new_generic(module, name, specifics, guard)
            set_access(generic, visibility, guard)
        return generic

    def _destination(self) -> ir.Container:
        """The caller's module, or the one that is made for it."""
        unit = self.unit
        if isinstance(unit, ir.Container):
            return unit
        file, stem = cast(ir.FileContainer, unit.file), cast(ir.Routine, unit).name
        stem = stem[: MAX_NAME_LENGTH - len(_MODULE_SUFFIX) - 3] + _MODULE_SUFFIX
        previous = unit.previous_sibling
        if isinstance(previous, ir.Container) and previous.name.startswith(stem):
            return previous
        names = filter(unit.symbol_table.is_free, numbered_names(stem))
        module = ir.Container(
            next(n for n in names if not (file.find_module(n) or file.externals(n)))
        )
        module.specification.addchild(ir.Implicit())
        cast(ir.Node, unit.parent).addchild(module, unit.position)
        return module

    def _imported(self, symbol: ir.Symbol) -> ir.Symbol:
        """The unit's own name for a routine of a module that was made for it."""
        table = self.unit.symbol_table
        if (seen := table.resolve(symbol.name)) and seen.definition is symbol:
            return seen
        symbol.visibility = ir.Visibility.PUBLIC  # It may have been made as a helper.
        local = ir.RoutineSymbol(table.next_available_name(symbol.name))
        table.add(local)
        module = table.find_or_create(symbol.scope.name, symbol_type=ir.ContainerSymbol)
        use = ir.Use([ir.Import(symbol=local, remote_name=symbol.name.lower())], module=module)
        guards = [
            guard_of(n, symbol.scope) for n in symbol.declarations if not isinstance(n, ir.Entity)
        ]
        guards = [()] if one_holds(guards) else guards
        self.unit.specification.children[:0] = [guarded(use.copy(), guard) for guard in guards]
        return local


def _equal_generic(
    module: ir.Container, specifics: list[ir.Symbol], guard: Guard
) -> ir.Symbol | None:
    """A generic that an earlier step made for the same specifics."""
    for block in module.symbol_table.statements:
        if isinstance(block, ir.Interface) and block.symbol and SUFFIX in block.symbol.name:
            is_alone = sum(isinstance(n, ir.Interface) for n in block.symbol.declarations) == 1
            is_equal = {specific for _, specific in listed_specifics(block)} == set(specifics)
            if is_alone and is_equal and one_holds([guard_of(block, module)], guard):
                return block.symbol
    return None


def _new_generic(
    module: ir.Container, name: str, specifics: list[ir.Symbol], guard: Guard
) -> ir.Symbol:
    generic = ir.RoutineSymbol(name)
    module.symbol_table.add(generic)
    listing = []
    for specific in specifics:
        for routine in routines_behind(specific):
            own = tuple(each for each in guard_of(routine, module) if each not in guard)
            listing.append(guarded(ir.ProcedureList([ir.Reference(specific)]), own))
    block = ir.Interface([ir.Schedule(listing)], symbol=generic)
    module.specification.addchild(guarded(block, guard))
    return generic


def _originals(declared: list[ir.Routine]) -> list[ir.Symbol]:
    return list({body.symbol: 0 for routine in declared for body in bodies_of(routine)})


def _needed_guard(reference: ir.Reference, unit: ir.Scope) -> Guard:
    """The conditions of a call without which its routine's module may not even exist."""
    symbol, own = reference.symbol, guard_of(reference, unit)
    uses: list[ir.Node] = [node for node in symbol.declarations if isinstance(node, ir.Import)]
    if symbol.unlisted_import:
        uses += [use for use, _ in symbol.scope.symbol_table.wildcard_sources(symbol.name.lower())]
    guards = [guard_of(use, unit) for use in uses]
    if not one_holds(guards or [()], own):
        reason = f"'{symbol.name}' is imported only under #if, so this call may reach another"
        advice = "choose the branch with -D or -U"
        refuse("conditional-callee", reference, reason, advice, proven=False)
    if uses:
        return () if one_holds(guards) else tuple(c for c in own if any(c in g for g in guards))
    routines = [body for r in specifics_of(symbol) or () for body in bodies_of(r)]
    uses_modules = any(routine.walk(ir.Use, declarations=True) for routine in routines)
    return own if uses_modules else ()


def _check_interface(reference: ir.Reference, reached: list[ir.Routine]) -> None:
    """The copy has an explicit interface, against which the compiler will check the call."""
    for routine in reached:
        call = reference.parent
        if routine.host is None and isinstance(call, ir.Call):
            if problem := mismatch_in(call, routine):
                reason = f"{problem}, which a compiler rejects once the routine is in a module"
                refuse("argument-mismatch", call, reason)


def _respell_keywords(reference: ir.Reference, reached: list[ir.Routine], new: ir.Symbol) -> None:
    """A reused copy, or the routine behind an interface body, may name its dummies differently."""
    call = reference.parent
    keyworded = [a for a in call.arguments if a.keyword] if isinstance(call, ir.Call) else None
    for routine in reached if keyworded is None or keyworded else ():
        target = bodies_of(routine)[0] if new.is_generic else new.routines[0]
        pairs = zip(
            routine.symbol_table.argument_list, target.symbol_table.argument_list, strict=False
        )
        names = {a.name.lower(): b.name for a, b in pairs if a.name.lower() != b.name.lower()}
        if names and (keyworded is None or new.is_generic):
            reason = "the copy's dummy arguments have other names than this call may give them"
            refuse("argument-mismatch", reference, reason, proven=False)
        for argument in keyworded or ():
            argument.named(names.get(str(argument.keyword).lower(), argument.keyword))
        if not new.is_generic:
            return
