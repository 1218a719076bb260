"""A host plan as Python. Each routine is a function of the Run and of a frame of its variables."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from graphlib import TopologicalSorter

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError, Variable
from psytrans.lowering import Planner, code, plan
from psytrans.lowering.algebra import constant, walk
from psytrans.lowering.callees import (
    keeps_gaps,
    require_no_copy,
    require_no_finalisation,
    takes_sequence,
)
from psytrans.lowering.declared import declared, reset_components
from psytrans.lowering.demands import demands_of
from psytrans.lowering.places import Inquiry, Place, Stored, unsupported
from psytrans.opencl.memory import dtype_of
from psytrans.opencl.python_expressions import PythonExpressions, attribute_of, is_static


class HostProgram:
    """The Python for a routine and for all that it calls, and what is needed to run it."""

    def __init__(self, planner: Planner, routine: ir.Routine) -> None:
        self.kernels: list[code.Kernel] = []
        #: The routine's own comes first.
        self.plans: list[plan.RoutinePlan] = []
        #: The variables that are used, each with the components that are.
        self.used: dict[ir.Symbol, set[tuple[str, ...]]] = defaultdict(set)
        #: Each dummy, with a variable that is passed to it.
        self.passed: set[tuple[ir.Symbol, Variable]] = set()
        self.demands = cache(demands_of)
        self._planner, self._names = planner, dict[ir.Routine, str]()
        self._printers: list[_Routine] = []
        for symbol in routine.symbol_table.argument_list:
            self.used[symbol].add(())
        self.function_for(routine)
        # Printing finds what is called and used, and what is declared depends on that.
        known = None
        while (found := (len(self.plans), sum(map(len, self.used.values())))) != known:
            known = found
            self.kernels.clear()
            functions = [printer.function() for printer in self._printers]
            self.source = "\n".join([self._printers[0].shaping(), *functions])
            for dummy, actual in self.passed:
                self.used[actual.symbol] |= {actual.components + path for path in self.used[dummy]}

    def function_for(self, routine: ir.Routine) -> str:
        """The name of a routine's function. Asking for it adds the routine to the program."""
        if routine not in self._names:
            self._names[routine] = f"routine_{len(self.plans)}"
            self.plans.append(self._planner.plan(routine))
            self._printers.append(_Routine(self, self.plans[-1]))
            for symbol in routine.symbol_table.argument_list:
                if symbol.intent is ir.Intent.WRITE and (components := reset_components(symbol)):
                    self.used[symbol] |= components
        return self._names[routine]

    def declared(self, symbol: ir.Symbol, near: ir.Node) -> plan.Declared:
        return declared(symbol, near, self.used[symbol])


def bounds_use(variable: plan.Declared) -> list[ir.Symbol]:
    """The variables that a declaration's bounds depend on."""
    parts = walk(variable.bounds)
    return [part.place.root for part in parts if isinstance(part, Stored | Inquiry)]


def _indented(lines: Iterable[str], depth: int) -> list[str]:
    return ["    " * depth + line for line in lines]


class _Routine(PythonExpressions):
    def __init__(self, program: HostProgram, routine_plan: plan.RoutinePlan) -> None:
        super().__init__(routine_plan.routine, program.function_for, program.used)
        self.program, self.plan = program, routine_plan

    def function(self) -> str:
        routine = self.routine
        if routine.return_symbol:
            self.place(Place.of(routine.return_symbol))
        lines = self._scoped(routine, self.plan.body, 1, True)
        return "\n".join([f"def {self.function_for(routine)}(run, v):", *lines, ""])

    def shaping(self) -> str:
        """A function that shows `fit` each array dummy, with its declared bounds."""
        lines = ["def shape(run, v, fit):"]
        for variable in self._variables(self.routine):
            if variable.symbol.is_argument and variable.bounds:
                name, key = variable.symbol.name.lower(), attribute_of(variable.symbol)
                lines.append(
                    f"    v.{key} = fit({name!r}, v.{key}, {self._bounds(variable.bounds)})"
                )
        return "\n".join([*lines, "    return\n"])

    def _variables(self, scope: ir.Scope) -> list[plan.Declared]:
        """The variables made on entry to a scope, each after those that its bounds use."""
        own = [s for s in self.used if s.scope is scope and not is_static(s)]
        variables = {symbol: self.program.declared(symbol, scope) for symbol in own}
        order = TopologicalSorter({s: bounds_use(v) for s, v in variables.items()}).static_order()
        return [variables[symbol] for symbol in order if symbol in variables]

    def _scoped(self, scope: ir.Scope, body: code.Body, depth: int, is_certain: bool) -> list[str]:
        """Statements, with the making and the freeing of their scope's variables."""
        require_no_finalisation(scope)
        inner = self.body(body, depth, is_certain)
        entry, work_arrays = [], list[str]()
        for variable in self._variables(scope):
            symbol = variable.symbol
            name, is_result = f"v.{attribute_of(symbol)}", symbol is self.routine.return_symbol
            if symbol.is_argument:
                entry += self._dummy(variable, name)
            else:
                start = self._initial(variable, name, [] if is_result else work_arrays)
                entry.append(f"{name} = {start}")
        if work_arrays:
            release = ["finally:", f"    run.release({', '.join(work_arrays)})"]
            inner = [*_indented(["try:"], depth), *_indented(inner, 1), *_indented(release, depth)]
        return [*_indented(entry, depth), *inner]

    def _association(self, symbol: ir.Symbol, selected: code.Expr | plan.Section) -> str:
        name = f"v.{attribute_of(symbol)}"
        if isinstance(selected, code.Expr):
            return f"{name} = {self.text(selected)}"
        if not selected.place.rank:
            self.aliases[symbol] = self.resolved(selected.place)
            return f"# {symbol.name} is {selected.place}"
        if not symbol.is_array:
            self.elements.add(symbol)
        section = self.section(selected)
        if any(isinstance(span, plan.Section) for span in selected.spans):
            section = f"run.copy({section})"  # With a vector subscript, it is a value.
        return f"{name} = Array({symbol.name!r}).become({section})"

    def _bounds(self, bounds: plan.Bounds) -> str:
        pairs = (
            f"({self.text(lower) if lower else None}, {self.text(extent) if extent else None})"
            for lower, extent in bounds
        )
        return f"[{', '.join(pairs)}]"

    def _dummy(self, variable: plan.Declared, name: str) -> list[str]:
        symbol, lines = variable.symbol, []
        require_no_copy(symbol, self.routine)
        takes_bounds = bool(variable.bounds) and not variable.is_deferred
        if symbol.has("optional"):
            # A kernel's arguments are worked out even if it will find that they are absent.
            blank = f"Array({symbol.name!r})" if variable.bounds else self._blank(variable)
            lines += [
                f"{name}present = getattr(v, {attribute_of(symbol)!r}, None) is not None",
                f"if not {name}present: {name} = {blank}",
            ]
            if takes_bounds:
                lines.append(f"{name}present = {name}.data is not None")
        if takes_bounds:
            bounds = self._bounds(variable.bounds)
            lines.append(f"{name} = {name}.rebound({symbol.name!r}, {bounds})")
        elif symbol.intent is ir.Intent.WRITE:
            lines += self._reset(variable, name)
        return lines

    def _blank(self, variable: plan.Declared) -> str:
        if variable.type is not None:
            return f"Array({variable.symbol.name!r})" if variable.bounds else "0"
        parts = (f"{attribute_of(part.symbol)}={self._blank(part)}" for part in variable.components)
        return f"Structure({', '.join(parts)})"

    def _reset(self, variable: plan.Declared, name: str) -> list[str]:
        """INTENT(OUT) frees what is allocated, and gives components their default values."""
        if variable.is_deferred:
            frees = [f"run.release({name})"] if variable.symbol.has("allocatable") else []
            return [*frees, f"{name}.data = None"]
        if variable.initial is None:
            parts = [(part, f"{name}.{attribute_of(part.symbol)}") for part in variable.components]
            return [line for part, key in parts for line in self._reset(part, key)]
        if variable.bounds:
            return [f"{name}.fill({variable.initial!r})"]
        return [f"{name} = {self._initial(variable, name, [])}"]

    def _initial(self, variable: plan.Declared, name: str, work_arrays: list[str]) -> str:
        """The value that a local starts with."""
        label = repr(variable.symbol.name)
        if variable.type is None:
            parts = [(attribute_of(part.symbol), part) for part in variable.components]
            listed = ", ".join(
                f"{key}={self._initial(part, f'{name}.{key}', work_arrays)}" for key, part in parts
            )
            return f"Structure({listed})"
        if not variable.bounds:
            value = 0 if variable.initial is None else variable.initial
            return self.text(constant(value, variable.type))
        if not variable.symbol.has("pointer"):
            work_arrays.append(name)
        if variable.is_deferred:
            return f"Array({label})"
        dtype, bounds = dtype_of(variable.type).str, self._bounds(variable.bounds)
        return f"run.array({label}, {dtype!r}, {bounds}, {variable.initial!r})"

    def _actual(self, dummy: ir.Symbol, actual: code.Expr | plan.Section) -> str:
        if isinstance(actual, plan.Section) and not dummy.is_array:
            self.program.passed.add((dummy, self.resolved(actual.place).variable))
        return super()._actual(dummy, actual)

    def body(
        self, statements: Iterable[code.Statement], depth: int, is_certain: bool = True
    ) -> list[str]:
        """`is_certain` is false under a condition, where what cannot run may never be reached."""
        lines = []
        for statement in statements:
            try:
                lines += self.statement(statement, depth, is_certain)
            except ObstacleError as error:
                if is_certain:
                    raise
                near: ir.Node = self.routine
                if isinstance(statement, plan.Offload | plan.Unlowered):
                    near = statement.node
                message = cannot_run(error.obstacle, near)
                lines += _indented([f"raise RunError({message!r})"], depth)
        return lines or ["    " * depth + "pass"]

    def statement(self, statement: code.Statement, depth: int, is_certain: bool) -> list[str]:
        indent, text = "    " * depth, self.text
        match statement:
            case code.If():
                return self._branches(statement, depth)
            case plan.Scoped():
                names = [self._association(*pair) for pair in statement.names]
                inner = self._scoped(statement.scope, statement.body, depth, is_certain)
                return [*_indented(names, depth), *inner]
            case code.While():
                return [
                    f"{indent}while {text(statement.condition)}:",
                    *self.body(statement.body, depth + 1, is_certain),
                ]
            case code.For():
                counter = statement.counter
                stepped = self.assignment(counter, f"{text(counter)} + {text(statement.step)}")
                return [
                    f"{indent}trips = {text(statement.trips)}",
                    indent + self.assignment(counter, text(statement.start)),
                    f"{indent}for _ in range(trips):",
                    *self.body(statement.body, depth + 1, is_certain),
                    f"{indent}    {stepped}",
                ]
            case code.Block():
                return [
                    f"{indent}try:",
                    *self.body(statement.body, depth + 1, False),
                    f"{indent}except LeaveBlock as leave:",
                    f"{indent}    if leave.args[0] != {statement.name!r}: raise",
                ]
            case plan.Offload():
                return self._offload(statement, depth)
            case plan.Unlowered():
                raise ObstacleError(statement.obstacle)
        return [indent + self._simple(statement)]

    def _branches(self, branch: code.If, depth: int) -> list[str]:
        """A chain of branches stays flat, as Python limits indentation."""
        indent, word, lines = "    " * depth, "if", []
        rest: code.Body = (branch,)
        while len(rest) == 1 and isinstance(rest[0], code.If):
            lines.append(f"{indent}{word} {self.text(rest[0].condition)}:")
            lines += self.body(rest[0].body, depth + 1, False)
            word, rest = "elif", rest[0].otherwise
        return [*lines, f"{indent}else:", *self.body(rest, depth + 1, False)] if rest else lines

    def _printed(self, item: str | code.Expr | plan.Section) -> str:
        if isinstance(item, str):
            return repr(item)
        if isinstance(item, plan.Section | plan.Table):
            numeric = item.type if isinstance(item, plan.Table) else item.place.type(self.routine)
            return f"{self.value(item)}.values()" + " != 0" * numeric.is_logical
        is_single = item.type.is_real and item.type.kind == 4
        return f"float32({self.text(item)})" if is_single else self.text(item)

    def _simple(self, statement: code.Statement) -> str:
        match statement:
            case code.Set():
                return self.assignment(statement.target, self.text(statement.value))
            case code.Leave():
                return f"raise LeaveBlock({statement.name!r})"
            case plan.Stop():
                return f"raise RunError({statement.message!r})"
            case plan.Allocate():
                return self._allocate(statement)
            case plan.Deallocate():
                frees = statement.frees and not statement.place.symbols[-1].has("pointer")
                return f"run.deallocate({self.place(statement.place)}, {frees})"
            case plan.Point():
                return f"{self.place(statement.pointer)}.become({self.section(statement.target)})"
            case plan.Print():
                return f"print_list({', '.join(map(self._printed, statement.items))})"
            case plan.HostCall():
                return self.text(statement)
        unsupported(None, f"the Python host has no form for {type(statement).__name__}")

    def _allocate(self, step: plan.Allocate) -> str:
        array, dtype = self.place(step.place), dtype_of(step.place.type()).str
        bounds, is_pointer = self._bounds(step.bounds), step.place.symbols[-1].has("pointer")
        source = step.source and self.value(step.source)
        return f"run.allocate({array}, {dtype!r}, {bounds}, {is_pointer}, {source})"

    def _offload(self, offload: plan.Offload, depth: int) -> list[str]:
        indent, where = "    " * depth, str(offload.node.location or self.routine.location)
        lines = _indented(self._checks(offload, where), depth)
        may_have_gaps = any(map(_may_have_gaps, offload.buffers))
        if may_have_gaps:
            uses = ", ".join(
                f"({self.place(p)}, {writes})" for p, writes in offload.buffers.items()
            )
            lines.append(f"{indent}undo = run.close_gaps({where!r}, {uses})")
        if serial := offload.fallback:
            tests = (f"{self.place(a)}.overlaps({self.place(b)})" for a, b in offload.disjoint)
            lines += [f"{indent}if {' or '.join(tests)}:", *self._launches(serial, depth + 1)]
            lines += [f"{indent}else:", *self._launches(offload, depth + 1)]
        else:
            lines += self._launches(offload, depth)
        return [*lines, f"{indent}for step in undo: step()"] if may_have_gaps else lines

    def _checks(self, offload: plan.Offload, where: str) -> list[str]:
        lines = []
        for demand in self.program.demands(offload):
            tests = " and ".join(f"{self.text(trips)} > 0" for trips in demand.trips)
            lines.append(f"if {tests or True}:")
            for place, box in demand.boxes:
                ends = ", ".join(f"({self._listed(pair)})" if pair else "None" for pair in box)
                is_sequence = not _may_have_gaps(place) and takes_sequence(place.symbols[-1])
                lines.append(f"    {self.place(place)}.require({where!r}, {is_sequence}, {ends})")
        return lines

    def _launches(self, offload: plan.Offload, depth: int) -> list[str]:
        indent, scratch = "    " * depth, offload.scratch
        steps = [
            f"{s.name} = run.data({dtype_of(s.type).str!r}, {self.text(s.size)})" for s in scratch
        ]
        for launch in offload.launches:
            listed = "".join(f", {self._argument(argument)}" for argument in launch.arguments)
            geometry = f"{self.text(launch.items)}, {launch.group_size}"
            steps.append(
                f"run.launch(run.kernels[{len(self.program.kernels)}], {geometry}{listed})"
            )
            self.program.kernels.append(launch.kernel)
        for target, slot in offload.results:
            value = f"{slot.name}.read(0, 1).item()"
            steps.append(
                self.assignment(target, f"bool({value})" if target.type.is_logical else value)
            )
        if scratch:
            steps.append(f"run.release({', '.join(s.name for s in scratch)})")
        return [
            *self.body(offload.setup, depth),
            f"{indent}if {self.text(offload.points)} > 0:",
            *(f"{indent}    {step}" for step in steps),
            *(self.body(offload.afterwards, depth) if offload.afterwards else ()),
        ]

    def _argument(self, argument: code.Expr | plan.Buffer | plan.Scratch) -> str:
        if isinstance(argument, plan.Buffer):
            return f"{self.place(argument.place)}.on_device({argument.is_written})"
        if isinstance(argument, plan.Scratch):
            return f"{argument.name}.on_device(True)"
        return self.text(argument)


def _may_have_gaps(place: Place) -> bool:
    return place.array is not None and keeps_gaps(place.array)


def cannot_run(obstacle: Obstacle, node: ir.Node) -> str:
    return obstacle.explain("this cannot be run through pyopencl", node)
