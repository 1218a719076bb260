"""One Offload as Fortran: calls of the runtime, with the user's loop as the alternative."""

from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis import Access, Mode, effects_of, user_calls
from psytrans.analysis.arithmetic import LONG
from psytrans.lowering import code
from psytrans.lowering.algebra import convert, multiply, walk
from psytrans.lowering.places import Inquiry, Place, Stored, Written, unsupported
from psytrans.lowering.plan import Buffer, Launch, Offload, Scratch, Target
from psytrans.lowering.reach import Box, Reach
from psytrans.lowering.transfers import Residency, subscripts_of
from psytrans.opencl.fortran_expressions import (
    PRIMARY,
    AddedNames,
    FortranExpressions,
    guarded,
    is_external_name,
    quoted,
    raw,
    raw_if,
)

#: How many arguments the runtime's `pass` takes.
_PASSED_AT_ONCE = 8


class Choice(NamedTuple):
    """`before`; then `on_device` if the condition holds, or else `on_host` and the loop."""

    before: list[ir.Node]
    condition: str
    on_device: list[ir.Node]
    on_host: list[ir.Node]


class LaunchPrinter(FortranExpressions):
    def __init__(self, names: AddedNames, offload: Offload, target: Target) -> None:
        super().__init__(names, offload.node)
        self.offload, self.target, self.reach = offload, target, Reach(offload.node)
        self.buffers, self.scratch = offload.buffers, offload.scratch
        arguments = [a for launch in offload.launches for a in (launch.items, *launch.arguments)]
        values = (offload.setup, offload.points, *arguments, *(s.size for s in self.scratch))
        self.values = list(walk(values))
        measured = [
            item.place
            for item in self.values
            if isinstance(item, Inquiry) and item.fact in ("lower", "extent", "offset")
        ]
        self.arrays = list(dict.fromkeys([*self.buffers, *measured]))
        #: The number by which the runtime knows each array and piece of scratch memory.
        self.numbers = {item: at for at, item in enumerate([*self.arrays, *self.scratch], 1)}
        self._temporaries: dict[code.Scalar, str] = {}
        self._held: list[ir.Node] = []

    def spell(self, expr: code.Expr) -> tuple[str, int]:
        match expr:
            case code.Scalar():
                return self._temporary(expr), PRIMARY
            case Inquiry():
                return self._inquiry(expr), PRIMARY
            case code.Query():
                return self.applied(expr.name), PRIMARY
        return super().spell(expr)

    def _temporary(self, scalar: code.Scalar) -> str:
        """Every loop of a routine uses the same few variables."""
        if scalar not in self._temporaries:
            stem = "psy_" + scalar.name.removeprefix("t_").rstrip("0123456789").rstrip("_")
            names = (self.names.variable(f"{stem}{n}", str(scalar.type)) for n in range(1, 999))
            self._temporaries[scalar] = next(
                n for n in names if n not in self._temporaries.values()
            )
        return self._temporaries[scalar]

    def _inquiry(self, fact: Inquiry) -> str:
        if fact.fact in ("lower", "extent"):
            return self.applied(fact.fact, self.numbers[fact.place], fact.dimension + 1)
        if fact.fact == "offset":
            return self.applied("offset", self.numbers[fact.place])
        guards = self.guards(fact.place)
        return self._if_there(fact, guards[:1] if fact.fact == "present" else guards, ".true.")

    def subscript_guards(self, place: Place, part: int) -> list[str]:
        """A loop may name an element, as in `tiles(t)%u`, that none of its trips reaches."""
        array, picked, tests = place.symbols[part - 1], place.subscripts[part - 1], []
        if any(outer is place.array for outer in place.symbols[: part - 1]):
            return []  # In `cells%faces(2)%area`, Fortran cannot ask for the bounds of `faces`.
        for at, index in enumerate(map(self.text, picked)):
            dimension = self.element(place, parts=part), str(at + 1)
            tests.append(f"{index} >= {self.intrinsic('lbound', *dimension)}")
            if array.shape[at].upper is not ir.Extent.ASSUMED_SIZE:
                tests.append(f"{index} <= {self.intrinsic('ubound', *dimension)}")
        # The subscripts may themselves be such elements, as in `tiles(next(t))%u`.
        inner = [guard for used in _read_by(picked) for guard in self.guards(used)]
        return [*dict.fromkeys(inner), " .and. ".join(tests)] if tests else []

    def _holder(self, value: code.Expr) -> str:
        return self._temporary(code.Scalar(value.type, f"value_{len(self._temporaries)}"))

    def _if_there(self, value: code.Expr, guards: list[str], text: str) -> str:
        """A variable with a value if some guards hold, and otherwise with zero."""
        held = self._holder(value)
        zero = ".false." if value.type.is_logical else "0"
        self._held += [raw(f"{held} = {zero}"), guarded(guards, f"{held} = {text}")]
        return held

    def choice(self, program: str, first_kernel: int, residency: Residency) -> Choice:
        offload = self.offload
        written = [item.node for item in self.values if isinstance(item, Written)]
        subscripts = tuple(place.subscripts for place in self._places())
        written += [item.node for item in walk(subscripts) if isinstance(item, Written)]
        for node in written:
            if effects_of(node).writes or not all(call.is_pure for call in user_calls(node)):
                unsupported(node, "this may have side effects, and would be evaluated twice")
        # The decision needs the first steps; the rest may ask about the device or the arrays.
        early = list(takewhile(_is_plain, offload.setup))
        if not set(walk(offload.points)).isdisjoint(s.target for s in offload.setup[len(early) :]):
            unsupported(offload.node, "the Fortran host cannot count this loop's points")
        others = [a for a in self.reach.effects.accesses if not self._is_in_buffer(a)]
        arrays = [a for a in others if (last := a.variable.path[-1]) and last.is_array]
        scalars = [access for access in others if access not in arrays]
        # On the host, a routine that the loop calls may launch kernels of its own.
        arrays += [a for a in self.reach.effects.writes if a.inner and self._is_in_buffer(a)]
        touches = residency.before(offload.node, written) if written else []
        touches += residency.for_accesses(offload.node, scalars)
        before = [*self.touches(touches), *self.body(early), *map(self._declared, self.arrays)]
        overlaps = (self.applied("overlap", *map(self.numbers.get, p)) for p in offload.disjoint)
        condition = self.applied(
            "offloads",
            program,
            first_kernel,
            self.text(convert(offload.points, LONG)),
            self.text(convert(offload.cost() if offload.cost else 1, LONG)),
            " .or. ".join(overlaps),
        )
        on_device = self.body(offload.setup[len(early) :])
        for scratch in self.scratch:
            size = self.text(multiply(scratch.size, scratch.type.size))
            on_device.append(raw(self.call("scratch", self.numbers[scratch], size)))
        for at, launch in enumerate(offload.launches):
            on_device += [raw(self.call("kernel", first_kernel + at))] * (at > 0)
            on_device += self._launch(launch)
        for target, slot in offload.results:
            on_device += self._result(target, slot)
        on_device += [raw(self.call("done")), *self.body(offload.afterwards)]
        return Choice(
            before, condition, on_device, self.touches(residency.for_accesses(offload.node, arrays))
        )

    def _result(self, target: Stored, slot: Scratch) -> list[ir.Node]:
        guards, variable = self.guards(target.place), self.text(target)
        into = self._holder(target) if is_external_name(target.place.root) else variable
        steps = [self.call("result", self.numbers[slot], quoted(str(target.place)), into)]
        if into != variable:
            steps.append(f"{variable} = {into}")
        return [guarded(guards, step) for step in steps]

    def _places(self) -> list[Place]:
        return [*self.arrays, *(v.place for v in self.values if isinstance(v, Stored | Inquiry))]

    def _is_in_buffer(self, access: Access) -> bool:
        return any(access.variable.holds(place.variable) for place in self.buffers)

    def _declared(self, place: Place) -> ir.Node:
        """The statement that tells the runtime of an array, and what the loop does with it."""
        number = self.numbers[place]
        if place not in self.buffers:
            guards, view = self.view(place)
            return guarded(guards, self.call("inquires", number, view))
        accesses = [
            access
            for access in self.reach.effects.accesses
            if access.variable.holds(place.variable) and access.mode is not Mode.INQUIRE
        ]
        action = "writes" if self.buffers[place] else "reads"
        box: Box = ()
        is_open = place.is_assumed_size
        if is_open and not all(map(self.reach.is_certain, accesses)):
            reason = f"'{place}' has an assumed size, and how far the loop reaches is not certain"
            unsupported(self.near, reason, "declare its last dimension")
        # Shared memory needs no transfers, so its parts are of no interest.
        if (is_open or self.target.kind == "gpu") and place.array is place.symbols[-1]:
            box = self.reach.box([subscripts_of(access) for access in accesses], place.rank)
            action = "fills" if all(box) and self.reach.fills(accesses) else action
        guards, view = self.view(place, box)
        return guarded(guards, self.call(action, number, quoted(str(place)), view, self.box(box)))

    def _launch(self, launch: Launch) -> list[ir.Node]:
        passed = [self._argument(argument) for argument in launch.arguments]
        statements, self._held = self._held, []
        for at in range(0, len(passed), _PASSED_AT_ONCE):
            statements.append(raw(self.call("pass", *passed[at : at + _PASSED_AT_ONCE])))
        items = self.text(convert(launch.items, LONG))
        return [*statements, raw(self.call("launch", items, f"{launch.group_size}_8"))]

    def _argument(self, argument: code.Expr | Buffer | Scratch) -> str:
        if isinstance(argument, Buffer | Scratch):
            key = argument.place if isinstance(argument, Buffer) else argument
            return self.applied("buffer", self.numbers[key])
        if isinstance(argument, Stored):
            place, guards = argument.place, self.guards(argument.place)
            if place.symbols[-1].has("pointer"):
                guards.append(self.applied("exists", self.view(place)[1]))
            if guards or is_external_name(place.root):
                return self._if_there(argument, guards, self.text(argument))
        return self.text(argument)

    def body(self, statements: Iterable[code.Statement]) -> list[ir.Node]:
        nodes: list[ir.Node] = []
        for statement in statements:
            match statement:
                case code.Set(target, code.Select(_, condition, chosen, otherwise)):
                    lazily = code.If(condition, (code.Set(target, chosen),))
                    nodes += self.body([code.Set(target, otherwise), lazily])
                case code.Set(target, value):
                    nodes.append(raw(f"{self.text(target)} = {self.text(value)}"))
                case code.If(condition, body, ()):
                    nodes.append(raw_if(self.text(condition), self.body(body)))
                case _:
                    unsupported(self.near, f"the Fortran host has no {type(statement).__name__}")
        return nodes


def _is_plain(step: code.Set) -> bool:
    """Whether a step needs nothing from the runtime. The inside of `Written` is the user's text."""
    items = list(walk(step.value))
    inner = {id(part) for item in items if isinstance(item, Written) for part in walk(item)}
    return not any(isinstance(i, Inquiry | code.Query) and id(i) not in inner for i in items)


def _read_by(values: tuple[code.Expr, ...]) -> list[Place]:
    """The scalars and the elements that some values are worked out from."""
    return [
        Place(read.place.variable, (*read.place.subscripts[:-1], read.indices))
        for read in walk(values)
        if isinstance(read, Stored)
    ]
