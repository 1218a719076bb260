"""RemoveAssociateTrans."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import cast

from psytrans import psyir as ir
from psytrans.analysis import (
    Mode,
    Obstacle,
    Variable,
    directive_obstacles,
    effects_of,
    invariance_obstacles,
    plain_type_of,
    refuse_any,
)
from psytrans.analysis.aliases import STAND_INS
from psytrans.analysis.array_bounds import array_of
from psytrans.analysis.control import jumps_of
from psytrans.analysis.expression_effects import is_variable
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import Shapes, array_part, has_own_bounds
from psytrans.transformations.arrays.reference_to_range import whole_section
from psytrans.transformations.base import Transformation
from psytrans.transformations.calls.array_views import ArrayView
from psytrans.transformations.calls.designators import Rewrite, extended, replace_in_text
from psytrans.transformations.calls.directive_text import hidden_names
from psytrans.transformations.loops.uses import hiding_obstacles, symbols_in, uses_of
from psytrans.transformations.primitives import declare, replace_statement, statements


@dataclass(eq=False, kw_only=True)
class RemoveAssociateTrans(Transformation):
    """Write out the variables that an ASSOCIATE names, and assign its values to new ones.

    associate (u => s%u, c => dt/dx)           c_1 = dt/dx
      u(i) = c*u(i)                     ->     s%u(i) = c_1*s%u(i)
    end associate
    """

    action = "remove this ASSOCIATE"

    def check(self, construct: ir.Associate) -> Iterator[Obstacle]:
        if construct.form != "associate":
            yield Obstacle("wrong-target", construct, "a SELECT gives its name another type")
            return
        body = list(construct.body.nodes)
        if construct.end_label or jumps_of(construct, ir.ExitOrCycle):
            yield Obstacle("jump-out", construct, "there may be a jump to its end")
        yield from directive_obstacles([construct])
        unseen = hidden_names(construct.walk(ir.Statement))
        for association in construct.associations:
            name, selector = association.symbol, association.selector
            if name.name.lower() in unseen or construct.symbol_table.may_be_used_unseen(name):
                yield Obstacle("opaque-statement", association, "a macro or include may use it")
            if effects_of(selector).writes:
                yield Obstacle("side-effect", selector, "this has side effects")
            elif is_variable(selector):
                yield from _variable_obstacles(cast(ir.Reference, selector), body)
            elif selector.datatype.rank != 0 or not plain_type_of(selector) or _may_point(selector):
                yield Obstacle("wrong-target", selector, "this is not a variable or a number")
            yield from hiding_obstacles(body, {name} | symbols_in(selector))

    def rewrite(self, construct: ir.Associate) -> list[ir.Node]:
        values: list[ir.Node] = []
        for association in construct.associations:
            name, selector = association.symbol, association.selector
            if not is_variable(selector):
                value = declare(construct.parent or construct, name.name, selector.datatype)
                values += statements("v = x", v=value, x=selector)
                selector = ir.Reference(value)
            rewrite = _rewrite_for(name, cast(ir.Reference, selector), construct)
            for use in sorted(uses_of(construct.body.nodes, name), key=lambda use: -use.depth):
                if isinstance(use.parent, ir.CodeBlock):
                    replace_in_text(use, rewrite, name.name)
                elif use.is_descendant_of(construct):
                    old, new = rewrite(use)
                    old.replace_with(new)
        replace_statement(construct, made := [*values, *construct.body.pop_all_children()])
        return made


def _may_point(value: ir.DataNode) -> bool:
    """A function's pointer result is a variable, as opaque text may be."""
    return type(value) is ir.Call or isinstance(value, ir.CodeBlock)


def _variable_obstacles(selector: ir.Reference, body: list[ir.Node]) -> Iterator[Obstacle]:
    """The selector must name the same storage throughout, and have no attribute that would show."""
    parts = [part for part in selector.components() if part and part.is_known]
    indices = [index for part in selector.path for index in part.indices]
    if len(parts) < len(selector.path) or selector.datatype.rank is None:
        yield Obstacle("unknown-type", selector, "its type is not known", proven=False)
        return
    is_polymorphic = parts[-1].has("class") and parts[-1].has("allocatable")
    if is_polymorphic or selector.datatype.category is ir.Category.CHARACTER:
        yield Obstacle("wrong-target", selector, "an assignment could change its length or type")
    for index in indices:
        if not isinstance(index, ir.Range) and index.datatype.rank != 0:
            yield Obstacle("wrong-target", index, "this may be a vector subscript")
        yield from invariance_obstacles(index, body)
    if any(part.has("pointer", "allocatable") for part in parts):
        for access in effects_of(body).touching(Variable.of(selector)):
            if access.mode is Mode.RESHAPE or (access.writes and access.variable in STAND_INS):
                reason = f"{access} may give '{selector.debug_string()}' other storage"
                yield Obstacle("moving-selector", access.node, reason, proven=False)


def _rewrite_for(name: ir.Symbol, selector: ir.Reference, construct: ir.Associate) -> Rewrite:
    if not selector.datatype.rank or has_own_bounds(selector):
        return partial(_in_whole, selector)
    array = array_of(selector, array_part(selector)).preset(_parent=construct.parent)
    dimensions = Shapes().bounds(array)
    for bound in (bound for pair in dimensions for bound in pair):
        refuse_any(invariance_obstacles(bound.expression(), list(construct.body.nodes)))
    # Like an assumed-shape dummy, the name of a section counts from 1.
    declared = [(Form(1), ir.Extent.ATTRIBUTE)] * selector.datatype.rank
    return ArrayView(selector, dimensions, list(declared), name, selector).replacement


def _in_whole(variable: ir.Reference, use: ir.Reference) -> tuple[ir.DataNode, ir.DataNode]:
    # An assignment to all of an allocatable array would count as allocating it.
    is_assigned = isinstance(use.parent, ir.Assignment) and use.parent.lhs is use
    is_whole = type(use) is ir.Reference and use.symbol.is_array
    return use, extended(variable, whole_section(use) if is_assigned and is_whole else use)
