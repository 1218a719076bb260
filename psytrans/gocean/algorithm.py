"""The algorithm layer: finding each `call invoke(...)`, and putting a plain call in its place."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from psytrans import psyir as ir
from psytrans.analysis import resolve_call
from psytrans.gocean.grid import Grid
from psytrans.gocean.metadata import SCALARS, Argument, Kernel, fail, read_kernel
from psytrans.gocean.nodes import AlgorithmInvokeCall
from psytrans.psyir.symbol_table import MAX_NAME_LENGTH

FIELD = "field"
#: The routine that stops a program if two of an invoke's fields turn out to be one.
CHECK = "require_two_fields"


@dataclass(eq=False)
class Actual:
    """One of an invoke's distinct arguments."""

    node: ir.DataNode
    #: FIELD, or a kind of scalar.
    kind: str
    #: Whether a scalar's value is passed, as it may lie in something that the invoke writes.
    is_copied: bool = False

    def passed(self) -> ir.DataNode:
        return ir.parenthesise(self.node.copy()) if self.is_copied else self.node.copy()


@dataclass(eq=False)
class Invoke:
    node: ir.Call
    name: str = ""
    #: In order of first use.
    actuals: list[Actual] = field(default_factory=list)
    #: Each kernel, with what is passed for its fields and scalars.
    calls: list[tuple[Kernel, dict[Argument, Actual]]] = field(default_factory=list)
    #: The pairs of fields that are checked to be two.
    distinct: list[tuple[Actual, Actual]] = field(default_factory=list)

    def actual(self, node: ir.DataNode, kind: str) -> Actual:
        # `=>` in a USE can give one variable two names.
        key = node.canonical(lambda symbol: symbol.identity)
        for other in self.actuals:
            if other.node.canonical(lambda symbol: symbol.identity) == key:
                if other.kind != kind:
                    fail(node, f"'{node.debug_string()}' is passed as two different types")
                return other
        self.actuals.append(Actual(node, kind))
        return self.actuals[-1]

    def uses_of(self, actual: Actual) -> list[tuple[Kernel, Argument]]:
        return [
            (kernel, argument)
            for kernel, bound in self.calls
            for argument, passed in bound.items()
            if passed is actual
        ]


def invoke_calls(tree: ir.FileContainer) -> list[ir.Call]:
    """The `call invoke(...)` statements, which become AlgorithmInvokeCalls."""
    found = []
    for node in tree.parsed_where("invoke"):
        if isinstance(node, ir.Call) and type(node.routine) is ir.Reference:
            if node.routine.name.lower() == "invoke" and not _is_ordinary(node):
                found.append(node.preset(role=AlgorithmInvokeCall))
        elif isinstance(node, ir.CodeBlock):
            if re.search(r"\bcall\s*invoke\s*\(", node.debug_string(), re.I) and node.kind != "#":
                if any(name.lower() == "invoke" for name in node.get_symbol_names()):
                    fail(node, "this invoke cannot be read; try --preprocess, if it has macros")
    return [node for node in found if node.is_statement]


def _is_ordinary(call: ir.Call) -> bool:
    """Whether a call is of a routine that just happens to be named `invoke`."""
    named = (item.routine.symbol for item in call.arguments if isinstance(item, ir.Call))
    types = (symbol for symbol in named if isinstance(symbol, ir.DataTypeSymbol))
    lists_kernel = any(each.find_component("meta_args") for each in types)
    return not lists_kernel and resolve_call(call, bodies=False) is not None


def read_invokes(tree: ir.FileContainer, grid: Grid) -> list[Invoke]:
    kernels: dict[ir.Node, Kernel] = {}
    invokes: dict[str, Invoke] = {}
    for number, call in enumerate(invoke_calls(tree)):
        invoke = Invoke(call)
        if call.ancestor(ir.Include):
            fail(call, "an invoke in an include file cannot be rewritten; try --preprocess")
        for item in (item for item in call.arguments if not item.keyword):
            definition = _kernel_type(item)
            if definition not in kernels:
                kernels[definition] = read_kernel(definition, grid)
            invoke.calls.append((kernels[definition], _bind(item, kernels[definition], invoke)))
        _check_kernels(invoke)
        invoke.name = _name(invoke, number)
        if (other := invokes.setdefault(invoke.name, invoke)) is not invoke:
            fail(call, f"the invoke at {other.node.location} is also named '{invoke.name}'")
    return list(invokes.values())


def _kernel_type(item: ir.DataNode) -> ir.TypeDefinition:
    name = item.routine if isinstance(item, ir.Call) else item
    if isinstance(item, ir.IntrinsicCall) or type(item) not in (ir.Call, ir.ArrayReference):
        fail(item, f"'{item.debug_string()}' is not a kernel with its arguments")
    assert isinstance(name, ir.Reference)
    symbol = name.symbol.definition
    types = [node for node in symbol.declarations if isinstance(node, ir.TypeDefinition)]
    if not types and symbol.imports:
        module = symbol.imports[0][0].name
        if symbol.scope.file.find_module(module):
            fail(item, f"the module '{module}' has no public kernel type '{name.name}'")
        fail(item, f"the module '{module}' of '{name.name}' was not found; give its folder with -d")
    if not types:
        advice = "import it from its module, and give that module's folder with -d"
        fail(item, f"no kernel type '{name.name}' was found; {advice}")
    if len(types) > 1:
        fail(item, f"'{name.name}' depends on an #if; choose the branch with -D or -U")
    if types[0].root is item.root:
        reason = "the PSy layer is compiled after its kernels and before its algorithm"
        fail(item, f"the kernel '{name.name}' must be in a file of its own: {reason}")
    return types[0]


def _bind(item: ir.DataNode, kernel: Kernel, invoke: Invoke) -> dict[Argument, Actual]:
    given = item.arguments if isinstance(item, ir.Call) else item.operands
    wanted = [argument for argument in kernel.arguments if not argument.is_property]
    if len(given) != len(wanted):
        fail(
            item,
            f"'{kernel.name}' is given {len(given)} arguments, but its metadata at "
            f"{kernel.node.location} lists {len(wanted)} fields and scalars",
        )
    bound = {}
    for argument, node in zip(wanted, given, strict=True):
        if node.keyword:
            fail(node, f"a kernel's arguments go by position, not by names like '{node.keyword}'")
        if not _fits(node, argument):
            what = "a field" if argument.is_field else f"a scalar of type {SCALARS[argument.space]}"
            place = f"the metadata at {argument.node.location}"
            fail(node, f"'{node.debug_string()}' is not {what}, which {place} asks for")
        bound[argument] = invoke.actual(node, FIELD if argument.is_field else argument.space)
    return bound


def _fits(node: ir.DataNode, argument: Argument) -> bool:
    """What is not known to be wrong is left to the compiler."""
    datatype = node.datatype
    if isinstance(datatype, ir.ScalarType):
        return argument.is_scalar and datatype.intrinsic.name.lower() == SCALARS[argument.space]
    return not datatype.rank and (argument.is_field or not isinstance(datatype, ir.DataTypeSymbol))


def _check_kernels(invoke: Invoke) -> None:
    if not invoke.calls:
        fail(invoke.node, "this invoke lists no kernel")
    placed = [kernel for kernel, _ in invoke.calls if kernel.index_offset != "go_offset_any"]
    for kernel in placed:
        if kernel.index_offset != placed[0].index_offset:
            first, second = (
                f"'{k.name}' has {k.index_offset.upper()}" for k in (placed[0], kernel)
            )
            fail(invoke.node, f"{first} but {second}, and a grid has one offset")


def _name(invoke: Invoke, number: int) -> str:
    labels = [item for item in invoke.node.arguments if item.keyword]
    if not labels:
        lone = f"_{invoke.calls[0][0].name}" if len(invoke.calls) == 1 else ""
        return f"invoke_{number}{lone}".lower()[:MAX_NAME_LENGTH]
    label = labels[-1]
    is_text = isinstance(label, ir.Literal) and label.category is ir.Category.CHARACTER
    if len(labels) > 1 or str(label.keyword).lower() != "name" or not is_text:
        fail(label, 'beside its kernels, an invoke takes only one name="..."')
    assert isinstance(label, ir.Literal)
    name = "invoke_" + "_".join(label.value.lower().split()).removeprefix("invoke_")
    if not re.fullmatch(r"invoke_\w+", name, re.ASCII) or len(name) > MAX_NAME_LENGTH:
        fail(label, f"'{name}' is not a Fortran name of at most {MAX_NAME_LENGTH} characters")
    return name


def rewrite_invokes(invokes: Iterable[Invoke], module: str, check_module: str) -> None:
    for invoke in invokes:
        call = invoke.node
        assert call.parent is not None
        for pair in invoke.distinct:
            names = " and ".join(actual.node.debug_string() for actual in pair)
            label = ir.Literal(f"{invoke.name}: {names}", ir.CHARACTER_TYPE)
            arguments = [*(actual.passed() for actual in pair), label]
            check = ir.Call.create(_imported(call, check_module, CHECK), arguments)
            call.parent.addchild(check, call.position)
        symbol = _imported(call, module, invoke.name)
        call.children = [ir.Reference(symbol), *(actual.passed() for actual in invoke.actuals)]


def _imported(call: ir.Call, module: str, name: str) -> ir.Symbol:
    routine = call.ancestor(ir.Routine)
    assert routine is not None
    table, tag = routine.symbol_table, f"{module}:{name}"
    # The module is not looked for: what lies on disk is an earlier run's.
    origin = ir.ImportInterface(ir.ContainerSymbol(module), name)
    known = table.tags_dict.get(tag)
    return known or table.new_symbol(name, ir.RoutineSymbol, tag=tag, interface=origin)
