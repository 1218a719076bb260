"""What the debug and JSON formats add: types, shapes, contiguity, parallel mapping and origin."""

from collections.abc import Iterable, Mapping
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis import numeric_of
from psytrans.analysis.shapes import UnknownShapeError, array_part, shape_of
from psytrans.emit.clauses import Lines, lines_of
from psytrans.emit.sharing import loop_of, sharing_of
from psytrans.lowering import Offload, Target
from psytrans.lowering.callees import is_contiguous_section
from psytrans.lowering.places import Place
from psytrans.lowering.plan import Buffer, Scratch
from psytrans.psyir.declarations import TYPE_WORDS
from psytrans.tools.dumps.kernels import Launched, launches_in, marked_offloads, nest_of


def details_for(thing: Any) -> "Details":
    """For a view of one thing, in whatever tree it stands."""
    node = thing.scope if isinstance(thing, ir.Symbol) else thing
    return Details(marked_offloads(node.root) if isinstance(node, ir.Node) else ())


class Details:
    """For a finished tree, `addresses` are those from before, which the log uses."""

    def __init__(
        self,
        offloads: Iterable[tuple[Offload, Target]],
        addresses: Mapping[Any, str] | None = None,
    ) -> None:
        self.addresses = addresses
        #: The text of the directives, once the tree is finished.
        self.directives: Mapping[ir.Node, Lines] = {}
        offloads = list(offloads)
        self.launches: dict[int, Launched] = {id(e.launch): e for e in launches_in(offloads)}
        #: How each loop on the device runs.
        self.loops: dict[ir.Node, str] = {}
        for offload, target in reversed(offloads):
            name, nest = offload.main.kernel.name, nest_of(offload, target)
            inner = offload.node.walk((ir.Loop, ir.WhileLoop))
            self.loops |= dict.fromkeys(inner, f"in order in a work-item of {name}")
            self.loops |= dict.fromkeys(nest.loops if nest else (), f"work-items of {name}")

    def __call__(self, thing: Any) -> dict[str, Any]:
        found: dict[str, Any] = {}
        if isinstance(thing, ir.Symbol):
            found = _of_symbol(thing)
        elif isinstance(thing, ir.Node):
            found = self._of_node(thing)
        elif isinstance(thing, Buffer):
            found = _of_place(thing.place)
        elif isinstance(thing, Scratch):
            found = {"contiguous": True}
        elif id(thing) in self.launches:
            found = self.launches[id(thing)].mapping
        return {name: value for name, value in found.items() if value not in (None, [], "")}

    def _of_node(self, node: ir.Node) -> dict[str, Any]:
        found: dict[str, Any] = {}
        is_statement = isinstance(node, ir.Statement) and node.is_statement
        if isinstance(node, ir.DataNode) and not is_statement and _is_value(node):
            found |= _of_expression(node)
        if isinstance(node, ir.Loop | ir.WhileLoop):
            found["mapping"] = self.loops.get(node) or self._host_mapping(node)
        if isinstance(node, ir.Directive):
            found["line"] = self.line_of(node)
        if isinstance(node, ir.Statement) and is_statement:
            found["user_directives"] = node.directives
            found["address"] = node.address if self.addresses is None else self.addresses.get(node)
            found["origin"] = _origin(node)
            found["edited"] = node.edited or None
        return found

    def line_of(self, directive: ir.Directive) -> str:
        return (self.directives.get(directive) or lines_of(directive))[0]

    def _host_mapping(self, loop: ir.Loop | ir.WhileLoop) -> str:
        for outer in loop.ancestors():
            if isinstance(outer, ir.LoopDirective) and loop in _shared_by(outer):
                return self.line_of(outer)
        if region := loop.ancestor(ir.ACCKernelsDirective):
            return self.line_of(region)
        own = (line for line in loop.directives if line[1:5].lower() in ("$omp", "$acc"))
        return next(own, "concurrent" if isinstance(loop, ir.ConcurrentLoop) else "in order")


def _shared_by(directive: ir.LoopDirective) -> set[ir.Node]:
    return set(sharing_of(directive).nest if loop_of(directive) else ())


def _origin(node: ir.Statement) -> str:
    if isinstance(node, ir.FileContainer):
        return node.conventions.path
    source = (node.header if isinstance(node, ir.OpaqueConstruct) else node).source
    continues = isinstance(node, ir.Construct) and node.continues_parent
    if source is None and (continues or node.is_in_parent_text):
        source = node.origin
    return str(source.location) if source else "generated"


def _is_value(node: ir.DataNode) -> bool:
    """False for what is only a part of an expression or of a declaration."""
    is_callee = isinstance(node.parent, ir.Call) and node.parent.nodes[0] is node
    # Opaque text holds bare names, whatever follows them.
    is_mention = isinstance(node.parent, ir.CodeBlock)
    kinds = ir.Member | ir.Range | ir.Placeholder | ir.Clause | ir.IndexRange | ir.ImpliedDo
    return not (is_callee or is_mention or isinstance(node, kinds))


def _typed(datatype: ir.DataType) -> dict[str, Any]:
    """The type of the elements, with its kind as a number if that is known, and the rank."""
    return {"type": numeric_of(datatype) or datatype.element, "rank": datatype.rank or None}


def _of_expression(node: ir.DataNode) -> dict[str, Any]:
    found = _typed(node.datatype)
    if found["rank"]:
        extents = shape_of(node) if node.nearest_scope() else None
        found["shape"] = extents or "unknown"
        if isinstance(node, ir.Reference):
            found["contiguous"] = _reference_contiguity(node)
    return found


def _of_symbol(symbol: ir.Symbol) -> dict[str, Any]:
    if isinstance(symbol, ir.ContainerSymbol):
        return {"wildcard_import": symbol.wildcard_import}
    found = _typed(symbol.datatype)
    if symbol.shape:
        found["shape"] = [str(bounds) for bounds in symbol.shape]
        found["contiguous"] = _contiguity(symbol)
    words = {clause.word for clause in symbol.clauses} - TYPE_WORDS
    found["attributes"] = sorted(words - {"dimension", "intent", "len", "=", "=>"})
    found["initial_value"], found["tag"] = symbol.initial_value, symbol.tag
    written = next((node.location for node in symbol.declarations if _is_written(node)), None)
    is_made = bool(symbol.declarations)
    found["origin"] = written or ("generated" if is_made else "undeclared")
    return found


def _is_written(declaration: ir.Node) -> bool:
    statement = declaration.ancestor(ir.Statement, include_self=True)
    return statement is not None and _origin(statement) != "generated"


def _of_place(place: Place) -> dict[str, Any]:
    found: dict[str, Any] = {"type": place.type(), "rank": place.rank or None}
    if array := place.array:
        is_last = array is place.symbols[-1]
        found["shape"] = [str(bounds) for bounds in array.shape]
        found["contiguous"] = _contiguity(array) if is_last else "unknown"
    return found


def _contiguity(symbol: ir.Symbol) -> bool | str:
    """True if an array's elements are always neighbours; "unknown" if only the run can tell."""
    if isinstance(symbol, ir.AssociateName):
        selector = symbol.association.selector
        return _reference_contiguity(selector) if isinstance(selector, ir.Reference) else True
    is_assumed_shape = any(upper is ir.Extent.ATTRIBUTE for _, upper in symbol.shape)
    is_open = is_assumed_shape or symbol.has("pointer")
    return True if symbol.has("contiguous") or not is_open else "unknown"


def _reference_contiguity(node: ir.Reference) -> bool | str:
    try:
        part = array_part(node)
    except UnknownShapeError:
        return "unknown"
    array, subscripts = node.components()[part], node.path[part].indices
    is_vector = any(not isinstance(i, ir.Range) and i.datatype.rank != 0 for i in subscripts)
    is_dense = part == len(node.path) - 1 and not is_vector and is_contiguous_section(subscripts)
    return _contiguity(array) if array and is_dense else "unknown"
