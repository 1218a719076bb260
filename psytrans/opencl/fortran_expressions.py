"""The host's values, arrays and calls of the runtime, as Fortran within one routine."""

from collections.abc import Iterable, Sequence

from psytrans import psyir as ir
from psytrans.analysis import ObstacleError, integer_value
from psytrans.lowering import code
from psytrans.lowering.code import Expr
from psytrans.lowering.places import Place, Stored, Written, unsupported
from psytrans.lowering.reach import Box
from psytrans.lowering.transfers import FLUSH, FLUSH_ALL, Touch
from psytrans.psyir import Operator

RUNTIME_MODULE = "psytrans_runtime"
MAX_RANK = 7
PRIMARY = Operator.PARENTHESES.precedence


def raw(text: str) -> ir.CodeBlock:
    """A statement of generated text. Any analysis passes over it."""
    return ir.CodeBlock(kind="continue", pieces=(text,))


def raw_routine(name: str, dummies: Iterable[str], lines: Iterable[str]) -> ir.Routine:
    table = ir.SymbolTable()
    routine = ir.Routine.create(name, table, map(raw, lines))
    for dummy in dummies:
        table.append_argument(ir.Symbol(dummy))
    return routine


def raw_if(
    condition: str, body: list[ir.Node], otherwise: list[ir.Node] | None = None
) -> ir.IfBlock:
    return ir.IfBlock.create(ir.CodeBlock(pieces=(condition,)), body, otherwise)


def guarded(conditions: Sequence[str], text: str) -> ir.Node:
    """A statement under conditions, each of which may be tested only if those before it hold."""
    node: ir.Node = raw(f"if ({conditions[-1]}) {text}" if conditions else text)
    for condition in reversed(conditions[:-1]):
        node = raw_if(condition, [node])
    return node


def quoted(text: str) -> str:
    """A character constant, in pieces that fit a line: cpp would misread one that is continued."""
    pieces = [text[at : at + 22] for at in range(0, len(text), 22)] if "'" in text else []
    pieces = pieces or [text[at : at + 44] for at in range(0, len(text), 44)] or [""]
    return " // ".join("'{}'".format(piece.replace("'", "''")) for piece in pieces)


def is_conditional(symbol: ir.Symbol) -> bool:
    """Whether a variable may not exist in some of the builds that have its scope."""
    nodes = (*symbol.declarations, *symbol.definition.declarations)
    return any(node.ancestor(ir.Branch, limit=node.scope) for node in nodes)


def is_external_name(symbol: ir.Symbol) -> bool:
    """Whether it is the result of an external function with no RESULT clause.

    gfortran passes any part of such a variable wrongly to CLASS(*), which the runtime takes.
    """
    routine = symbol.scope
    if not isinstance(routine, ir.Routine) or routine.return_symbol is not symbol:
        return False
    return routine.host is None and routine.name.lower() == symbol.name.lower()


def _may_be_undefined(part: ir.Symbol) -> bool:
    """Whether it is a scalar pointer that need not start as null, and that C_LOC can take."""
    is_set = part.has("=>") or part.is_modulevar or part.is_static
    return part.has("pointer") and not (is_set or part.is_array or part.has("class"))


class AddedNames:
    """What the generated code adds to a routine, under names that are free there."""

    def __init__(self, routine: ir.Routine) -> None:
        self.routine = routine
        #: For each module, the local name of each entity that is imported from it.
        self.imports: dict[str, dict[str, str]] = {}
        #: For each declaration, such as "integer(8)", its variables.
        self.variables: dict[str, list[str]] = {}
        self._given: dict[object, str] = {}
        #: The views that have been spelt, by scope, place and box.
        self.views: dict[object, tuple[list[str], str]] = {}
        self.frame = self.variable("psy", f"type({self.imported('psy_frame')})")

    def _fresh(self, key: object, stem: str) -> str:
        if key not in self._given:
            table, name, number = self.routine.symbol_table, stem, 1
            while name in self._given.values() or not table.is_free(name):
                number += 1
                name = f"{stem}_{number}"
            self._given[key] = name
        return self._given[key]

    def variable(self, stem: str, declaration: str) -> str:
        name = self._fresh((stem, declaration), stem)
        listed = self.variables.setdefault(declaration, [])
        listed += [name] * (name not in listed)
        return name

    def imported(self, name: str, module: str = RUNTIME_MODULE) -> str:
        local = self._fresh((module, name), name if name.startswith("psy") else f"psy_{name[:50]}")
        self.imports.setdefault(module, {})[name] = local
        return local

    def uses(self) -> list[ir.Node]:
        statements: list[ir.Node] = []
        for module, names in self.imports.items():
            listed = (own if own == name else f"{own} => {name}" for name, own in names.items())
            statements.append(raw(f"use {module}, only: {', '.join(listed)}"))
        return statements

    def declarations(self) -> list[ir.Node]:
        return [raw(f"{kind} :: {', '.join(names)}") for kind, names in self.variables.items()]


class FortranExpressions:
    """Spells for one place in a routine. What it cannot name there raises ObstacleError."""

    def __init__(self, names: AddedNames, near: ir.Node) -> None:
        self.names, self.near, self.table = names, near, near.scope.symbol_table

    def call(self, action: str, *arguments: object) -> str:
        return f"call {self.applied(action, *arguments)}"

    def applied(self, action: str, *arguments: object) -> str:
        listed = ", ".join(str(argument) for argument in arguments if argument != "")
        return f"{self.names.frame}%{action}({listed})"

    def intrinsic(self, name: str, *arguments: str) -> str:
        symbol = self.table.lookup(name, otherwise=None)
        is_hidden = symbol is not None or self.names.routine.reserves(name)
        local = self.names.imported(name, "psytrans_intrinsics") if is_hidden else name
        return f"{local}({', '.join(arguments)})"

    # Values

    def text(self, expr: Expr, least: int = 0) -> str:
        spelt, level = self.spell(expr)
        return spelt if level >= least else f"({spelt})"

    def spell(self, expr: Expr) -> tuple[str, int]:
        """The text and its precedence. The user's expressions aside, this is index arithmetic."""
        match expr:
            case code.Constant() if expr.type.is_integer:
                return f"{expr.value}_{expr.type.kind}", PRIMARY if expr.value >= 0 else 0
            case Written():
                is_primary = isinstance(expr.node, ir.Reference | ir.Call)
                return expr.node.debug_string().strip(), PRIMARY if is_primary else 0
            case Stored():
                return self.element(expr.place, map(self.text, expr.indices)), PRIMARY
            case code.Convert() if expr.type.is_integer:
                return self.intrinsic("int", self.text(expr.operand), str(expr.type.kind)), PRIMARY
            case code.Builtin() if expr.intrinsic in (ir.Intrinsic.MIN, ir.Intrinsic.MAX):
                name = expr.intrinsic.name.lower()
                return self.intrinsic(name, *map(self.text, expr.operands)), PRIMARY
            case code.Operation(operator=operator, operands=(left, right)):
                level = operator.precedence
                return (
                    f"{self.text(left, level)} {operator.spelling} {self.text(right, level + 1)}",
                    level,
                )
        unsupported(self.near, f"the Fortran host has no form for a {type(expr).__name__}")

    # Variables

    def root(self, place: Place) -> str:
        """The name by which a variable is known here. A module's is imported if it has none."""
        wanted = place.root
        known = self.table.lookup(wanted.name, otherwise=None)
        if known is not None and known.definition is wanted:
            return str(known.name)
        for table in self.table.chain():
            for symbol in table.entries.values():
                if symbol.definition is wanted and self.table.resolve(symbol.name) is symbol:
                    return str(symbol.name)
        module = wanted.scope
        is_reachable = (
            wanted.is_modulevar
            and not module.parent_name
            and not self.near.is_descendant_of(module)
        )
        if not is_reachable or wanted.visibility is ir.Visibility.PRIVATE:
            unsupported(
                self.near,
                f"'{wanted.name}' is needed, but cannot be named in this routine",
                "make it a public module variable, or pass it as an argument",
            )
        return self.names.imported(wanted.name, module.name)

    def _parts(self, place: Place) -> list[str]:
        for symbol in place.symbols[1:]:
            module = symbol.scope.ancestor(ir.Container)
            is_private = symbol.visibility is ir.Visibility.PRIVATE
            if is_private and not self.near.is_descendant_of(module):
                unsupported(self.near, f"'{place}' is needed, but is a private component")
        return [self.root(place), *place.variable.components]

    def element(self, place: Place, indices: Iterable[str] = (), parts: int | None = None) -> str:
        """A place, with subscripts on its array. `parts` ends it early, with none on the last."""
        listed, texts = ", ".join(indices), []
        triples = zip(self._parts(place), place.symbols, place.subscripts, strict=True)
        for at, (name, symbol, picked) in enumerate(list(triples)[:parts], 1):
            inside = ", ".join(map(self.text, picked)) or listed * (symbol is place.array)
            texts.append(f"{name}({inside})" if inside and at != parts else name)
        return "%".join(texts)

    def guards(self, place: Place) -> list[str]:
        """What must hold for a place to exist."""
        found = [self.intrinsic("present", self.root(place))] if place.root.has("optional") else []
        for count, symbol in enumerate(place.symbols, 1):
            for word, test in (("allocatable", "allocated"), ("pointer", "associated")):
                if symbol.has(word):
                    found.append(self.intrinsic(test, self.element(place, parts=count)))
            if symbol is not place.symbols[-1] and _may_be_undefined(symbol):
                address = self.names.imported("c_loc", "iso_c_binding")
                found.append(
                    self.applied("leads", f"{address}({self.element(place, parts=count)})")
                )
            found += self.subscript_guards(place, count)
        return found

    def subscript_guards(self, place: Place, part: int) -> list[str]:
        """The statement itself is about to use these subscripts, so they need no test."""
        return []

    def view(self, place: Place, box: Box = ()) -> tuple[list[str], str]:
        """Where an array or a scalar is, and what must hold for that to be asked."""
        self._require_address(place)
        guards, array = self.guards(place), place.array
        if array is None:
            return guards, f"{self.names.imported('psy_view')}({self.element(place)})"
        if not 0 < place.rank <= MAX_RANK:
            unsupported(self.near, f"'{place}' may have more than {MAX_RANK} dimensions")
        whole = self.element(place, parts=place.symbols.index(array) + 1)
        lower = self.intrinsic("lbound", whole, "kind=8")
        has_own_spacing = array.has("pointer") or isinstance(array, ir.AssociateName)
        if has_own_spacing or array is not place.symbols[-1]:
            if place.is_assumed_size:
                unsupported(self.near, f"the size of '{place}' is not known")
            is_filled = f"{self.intrinsic('size', whole, 'kind=8')} > 0"
            upper = self.intrinsic("ubound", whole, "kind=8")
            listed = ", ".join([lower, upper, *self._neighbours(place, whole)])
            return [*guards, is_filled], f"{self.names.imported('psy_elements')}({listed})"
        if place.is_assumed_size:
            if not box or box[-1] is None:
                unsupported(self.near, f"the size of '{place}' is not known")
            whole += f"({':, ' * (place.rank - 1)}:{self.text(box[-1][1])})"
        starts = (d.lower for d in array.shape)
        is_usual = all(isinstance(start, ir.Node) and integer_value(start) == 1 for start in starts)
        listed = whole if is_usual else f"{whole}, {lower}"
        return guards, f"{self.names.imported('psy_view')}({listed})"

    def _require_address(self, place: Place) -> None:
        if place.root.is_constant:
            reason = f"'{place}' is part of a named constant, so it has no lasting address"
            unsupported(self.near, reason, "copy it to a variable")
        if is_external_name(place.root):
            reason = f"'{place.root.name}' is also the name of an external function"
            unsupported(self.near, reason, "give the function a RESULT clause")

    def _neighbours(self, place: Place, whole: str) -> list[str]:
        """The first element, then the one after it in each dimension."""
        first = [self.intrinsic("lbound", whole, str(at + 1), "8") for at in range(place.rank)]
        found = [self.element(place, first)]
        for at in range(place.rank):
            last = self.intrinsic("ubound", whole, str(at + 1), "8")
            second = self.intrinsic("min", f"{first[at]} + 1", last)
            found.append(self.element(place, [*first[:at], second, *first[at + 1 :]]))
        return found

    def box(self, box: Box) -> str:
        if not any(box):
            return ""
        far = self.names.imported("psy_far") if None in box else ""
        pairs = (", ".join(map(self.text, pair)) if pair else f"-{far}, {far}" for pair in box)
        return f"[{', '.join(pairs)}]"

    # Calls that keep the host's memory current

    def touches(self, touches: Iterable[Touch]) -> list[ir.Node]:
        """Statements for some touches. An array that cannot be named brings everything back."""
        statements: dict[Touch, ir.Node] = {}
        for touch in touches:
            try:
                statements[touch] = self.touch(touch)
            except ObstacleError:
                statements[FLUSH_ALL] = self.touch(FLUSH_ALL)
                if touch.action == "receives":
                    statements[Touch("loses_track")] = self.touch(Touch("loses_track"))
        if FLUSH_ALL in statements:
            statements.pop(FLUSH, None)
        flushes = [statements.pop(touch) for touch in (FLUSH, FLUSH_ALL) if touch in statements]
        return flushes + list(statements.values())

    def touch(self, touch: Touch) -> ir.Node:
        place = touch.place
        if place is None:
            return raw(self.call(touch.action))
        if is_conditional(self.table.lookup(place.root.name, otherwise=place.root)):
            unsupported(self.near, f"'{place}' is declared under #if")
        if touch.length is not None:
            self._require_address(place)
            first = self.element(place, [self.text(pair[0]) for pair in touch.box if pair])
            run = f"{self.names.imported('psy_run')}({first}, {self.text(touch.length)})"
            return raw(self.call(touch.action, run))
        key, views = (self.near.scope, place, touch.box), self.names.views
        guards, view = views[key] = views.get(key) or self.view(place, touch.box)
        return guarded(guards, self.call(touch.action, view, self.box(touch.box)))
