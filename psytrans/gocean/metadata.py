"""A kernel's metadata, read from the derived type that describes it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NoReturn

from psytrans import psyir as ir
from psytrans.analysis import integer_value
from psytrans.errors import SourceError, did_you_mean
from psytrans.gocean.grid import OFFSETS, POINT_TYPES, SPACES, Grid

ACCESSES = ("go_read", "go_write", "go_readwrite")
#: The intrinsic type of each kind of scalar.
SCALARS = {"go_r_scalar": "real", "go_i_scalar": "integer"}
#: A stencil is three rows of three digits, from j+1 down to j-1.
POINTWISE = ("000", "010", "000")


@dataclass(frozen=True, eq=False)
class Argument:
    """One entry of `meta_args`. Names are in lower case."""

    node: ir.Node
    access: str
    #: A point type, a kind of scalar or a grid property.
    space: str
    stencil: tuple[str, ...] = POINTWISE

    @property
    def is_field(self) -> bool:
        return self.space in POINT_TYPES

    @property
    def is_scalar(self) -> bool:
        return self.space in SCALARS

    @property
    def is_property(self) -> bool:
        return not (self.is_field or self.is_scalar)

    @property
    def depth(self) -> int:
        """How far the declared stencil reaches."""
        digits = "".join(self.stencil)
        return int(max(digits[:4] + digits[5:]))

    def covers(self, across: int, up: int) -> bool:
        """Whether the declared stencil has the point at this offset."""
        row, column = 1 - (up > 0) + (up < 0), 1 + (across > 0) - (across < 0)
        return int(self.stencil[row][column]) >= max(abs(across), abs(up))


@dataclass(frozen=True, eq=False)
class Kernel:
    """A kernel's type and subroutine."""

    node: ir.TypeDefinition
    arguments: tuple[Argument, ...]
    iterates_over: str
    index_offset: str
    #: The subroutine. It has several bodies only in #if branches.
    code: ir.Symbol

    @property
    def name(self) -> str:
        return self.node.symbol.name

    @property
    def fields(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.is_field]

    @property
    def space_argument(self) -> Argument:
        """The field whose points the kernel visits: the first that it writes."""
        return min(self.fields, key=lambda field: field.access == "go_read")

    @property
    def grid_argument(self) -> Argument:
        """The field through which the grid is reached."""
        order = ("go_read", "go_readwrite", "go_write")
        return min(self.fields, key=lambda field: order.index(field.access))

    @property
    def space_key(self) -> tuple[str, str, str]:
        return self.index_offset, self.space_argument.space, self.iterates_over

    def dummies(self, argument: Argument) -> list[ir.Symbol]:
        """What stands for an argument in each of the subroutine's bodies."""
        at = 2 + self.arguments.index(argument)
        return [routine.symbol_table.argument_list[at] for routine in self.code.routines]


def fail(node: ir.Node, reason: str) -> NoReturn:
    raise SourceError(node.location or "<source>", reason)


def read_kernel(node: ir.TypeDefinition, grid: Grid) -> Kernel:
    listed = _component(node, "meta_args")
    if not isinstance(listed, ir.ArrayConstructor):
        fail(listed, "'meta_args' must be a list such as [go_arg(...), go_arg(...)]")
    declared = node.symbol_table.entries["meta_args"].shape
    upper = declared[0].upper if len(declared) == 1 else None
    count = integer_value(upper) if isinstance(upper, ir.DataNode) else None
    if count != len(listed.nodes):
        fail(listed, f"'meta_args' lists {len(listed.nodes)} entries, and must have that dimension")
    spaces = [*SPACES, *dict.fromkeys(name for _, _, name in grid.spaces)]
    kernel = Kernel(
        node,
        tuple(_argument(entry, grid) for entry in listed.nodes),
        _word(_component(node, "iterates_over"), spaces, "an iteration space"),
        _word(_component(node, "index_offset"), OFFSETS, "an offset"),
        _code(node),
    )
    if not kernel.fields:
        fail(listed, f"'{kernel.name}' has no field, so there are no points for it to visit")
    offset, points, space = kernel.space_key
    if space not in SPACES and kernel.space_key not in grid.spaces and points != "go_every":
        entry = f"{offset}:{points}:{space}"
        fail(node, f"'{kernel.name}' needs an entry '{entry}:...' among the 'iteration-spaces'")
    for routine in kernel.code.routines:
        _check_dummies(kernel, routine, grid)
    return kernel


def _component(node: ir.TypeDefinition, name: str) -> ir.DataNode:
    symbol = node.symbol_table.entries.get(name)
    if symbol is None or symbol.initial_value is None:
        fail(node, f"the kernel type '{node.symbol.name}' must give '{name}' a value")
    if len(symbol.declarations) > 1 and symbol.initial_value.ancestor(ir.ConditionalGroup):
        fail(symbol.initial_value, f"'{name}' depends on an #if; choose the branch with -D or -U")
    return symbol.initial_value


def _word(node: ir.Node, known: Collection[str], what: str) -> str:
    """One of the names that metadata is made of. Their values do not tell them apart."""
    text = node.debug_string().lower()
    names = [text]
    if type(node) is ir.Reference:
        names += [remote for _, remote in node.symbol.imports]
    for name in reversed(names):
        if name in known:
            return name
    spelt = [name.upper() for name in known]
    hint = did_you_mean(text.upper(), spelt, 0.8) or f" Use one of {', '.join(spelt)}."
    fail(node, f"'{node.debug_string()}' is not {what}.{hint}")


def _constructor(node: ir.Node, name: str, components: tuple[str, ...]) -> list[ir.DataNode] | None:
    """The values in a structure constructor, in the order of its components."""
    if not isinstance(node, ir.Call) or node.routine.name.lower() != name:
        return None
    order = {component: at for at, component in enumerate(components)}
    return sorted(node.arguments, key=lambda value: order.get(str(value.keyword).lower(), -1))


def _argument(node: ir.Node, grid: Grid) -> Argument:
    parts = _constructor(node, "go_arg", ("arg_intent", "element", "stencil_type"))
    if parts is None or len(parts) not in (2, 3):
        forms = "go_arg(access, point type, stencil) or go_arg(GO_READ, grid property)"
        fail(node, f"'{node.debug_string()}' must be {forms}")
    access = _word(parts[0], ACCESSES, "an access")
    known = [*POINT_TYPES, *SCALARS, *grid.properties]
    space = _word(parts[1], known, "a point type, a kind of scalar or a grid property")
    argument = Argument(node, access, space, _stencil(parts[2]) if parts[2:] else POINTWISE)
    if argument.is_property and access != "go_read":
        fail(node, f"the grid property {space.upper()} can only have the access GO_READ")
    return argument


def _stencil(node: ir.DataNode) -> tuple[str, ...]:
    rows = _constructor(node, "go_stencil", ("first_row", "second_row", "third_row"))
    if rows is None:
        _word(node, ["go_pointwise"], "a stencil, as go_stencil(010, 111, 010) is")
        return POINTWISE
    stencil = tuple(str(integer_value(row)).zfill(3) for row in rows)
    if not re.fullmatch(r"\d{3} \d[01]\d \d{3}", " ".join(stencil)):
        form = "three rows of three digits, with 0 or 1 in the centre"
        fail(node, f"'{node.debug_string()}' must have {form}")
    return stencil


def _code(node: ir.TypeDefinition) -> ir.Symbol:
    """The subroutine that the binding `code` names, or else the only binding."""
    bindings = [block for block in node.specification.walk(ir.CodeBlock) if block.kind == "binding"]
    bindings = [block for block in bindings if block.pieces[0].lower().startswith("procedure")]
    named = [block for block in bindings if re.search(r"\bcode\s*=>", block.pieces[0], re.I)]
    if len(named or bindings) != 1:
        binding = "procedure, nopass :: code => its subroutine"
        fail(node, f"the kernel type '{node.symbol.name}' must have one '{binding}'")
    (binding_node,) = named or bindings
    routines = [routine for name in binding_node.references for routine in name.symbol.routines]
    if not routines or any(r.form != "subroutine" or r.is_interface_body for r in routines):
        fail(binding_node, "this must name a subroutine of a module that can be found")
    symbol = routines[0].symbol
    if symbol.visibility is ir.Visibility.PRIVATE:
        fail(binding_node, f"'{symbol.name}' must be public, so that the PSy layer can call it")
    return symbol


def _check_dummies(kernel: Kernel, routine: ir.Routine, grid: Grid) -> None:
    dummies, count = routine.symbol_table.argument_list, 2 + len(kernel.arguments)
    if len(dummies) < count or not all(dummy.has("optional") for dummy in dummies[count:]):
        fail(
            routine,
            f"'{routine.name}' has {len(dummies)} arguments, but the metadata at "
            f"{kernel.node.location} asks for {count}: i, j and one for each entry of 'meta_args'",
        )
    wanted = [(0, "integer", "an index")] * 2
    for entry in kernel.arguments:
        rank, category = (2, "real") if entry.is_field else (0, SCALARS.get(entry.space, ""))
        if entry.is_property:
            _, is_array, category = grid.properties[entry.space]
            rank = 2 * is_array
        wanted.append((rank, category, f"{entry.space.upper()} at {entry.node.location}"))
    for dummy, (rank, category, what) in zip(dummies, wanted, strict=False):
        element = dummy.datatype.element
        is_other = isinstance(element, ir.ScalarType) and element.intrinsic.name.lower() != category
        if dummy.is_known and (is_other or dummy.is_array != bool(rank)):
            shape = f"{'an' if category == 'integer' else 'a'} {category}{' array' * bool(rank)}"
            place = dummy.declarations[0] if dummy.declarations else routine
            fail(place, f"'{dummy.name}' stands for {what}, so it must be {shape}")
