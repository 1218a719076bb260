"""A host plan as Python. Each routine is a function of the Run and of a frame of its variables."""

from collections import defaultdict
from collections.abc import Iterable

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError
from psytrans.lowering import code, plan
from psytrans.lowering.algebra import walk
from psytrans.lowering.declared import declared
from psytrans.lowering.places import Place, unsupported
from psytrans.opencl.memory import dtype_of
from psytrans.opencl.python_expressions import Expressions, attribute_of, is_static


class HostProgram:
    """The Python for some routines, and what is needed to run it."""

    def __init__(self, plans: list[plan.RoutinePlan]) -> None:
        self.kernels: list[code.Kernel] = []
        self.functions = {each.routine: f"routine_{at}" for at, each in enumerate(plans)}
        #: The components that are used, of any structure of a type.
        self.used: dict[ir.Symbol, set[tuple[str, ...]]] = defaultdict(set)
        #: The variables that the bounds of the first routine's dummies depend on.
        self.in_bounds: set[ir.Symbol] = set()
        for symbol in plans[0].routine.symbol_table.argument_list:
            self.used.setdefault(symbol, set())
        printers = [_Routine(self, each) for each in plans]
        bodies = [printer.body(printer.plan.body, 2) for printer in printers]
        self._share_components(plans)
        # Internal procedures come later, and add to the variables that their host must keep.
        self.source = "\n".join(
            p.function(body) for p, body in zip(printers[::-1], bodies[::-1], strict=True)
        )

    def _share_components(self, plans: list[plan.RoutinePlan]) -> None:
        """A structure needs the components that any routine it is passed to uses."""
        calls = [
            item for each in plans for item in walk(each.body) if isinstance(item, plan.HostCall)
        ]
        pairs = [
            (dummy, a.place.variable)
            for call in calls
            for dummy, a in call.arguments
            if isinstance(a, plan.Section)
        ]
        for _ in plans:
            for dummy, variable in pairs:
                self.used[variable.symbol] |= {
                    variable.components + path for path in self.used[dummy]
                }

    def extents(self, routine: ir.Routine) -> str:
        """An expression for the declared extents of each dummy, None standing for any."""
        used: dict[ir.Symbol, set[tuple[str, ...]]] = defaultdict(set)
        speller, entries = Expressions(routine, self.functions, used), []
        for symbol in routine.symbol_table.argument_list:
            bounds = self.declared(symbol, routine).bounds
            extents = ", ".join(speller.text(extent) if extent else "None" for _, extent in bounds)
            entries.append(f"{symbol.name.lower()!r}: [{extents}]")
        self.in_bounds = set(used)
        return f"{{{', '.join(entries)}}}"

    def declared(self, symbol: ir.Symbol, near: ir.Node) -> plan.Declared:
        return declared(symbol, near, self.used[symbol])


class _Routine(Expressions):
    def __init__(self, program: HostProgram, routine_plan: plan.RoutinePlan) -> None:
        super().__init__(routine_plan.routine, program.functions, program.used)
        self.program, self.plan = program, routine_plan

    def function(self, body: list[str]) -> str:
        routine, entry, work_arrays = self.routine, [], list[str]()
        done: set[ir.Symbol] = set()
        if routine.return_symbol:
            self.place(Place.of(routine.return_symbol))
        # Describing one variable's bounds may bring in others.
        while waiting := [
            s for s in self.used if s.scope is routine and not is_static(s) and s not in done
        ]:
            done.update(waiting)
            for symbol in waiting:
                self._initial(self.program.declared(symbol, routine), "", [])
        order = list(routine.symbol_table.entries.values())
        for symbol in sorted(done, key=lambda s: (s.is_array, not s.is_argument, order.index(s))):
            variable, name = self.program.declared(symbol, routine), f"v.{attribute_of(symbol)}"
            if symbol.is_argument:
                entry += self._dummy(variable, name)
            else:
                entry.append(f"{name} = {self._initial(variable, name, work_arrays)}")
        lines = [f"def {self.functions[routine]}(run, v):", *(f"    {line}" for line in entry)]
        lines += [
            "    try:",
            *body,
            "    finally:",
            f"        run.release({', '.join(work_arrays)})\n",
        ]
        return "\n".join(lines)

    def _bounds(self, bounds: plan.Bounds) -> str:
        pairs = (
            f"({self.text(lower) if lower else None}, {self.text(extent) if extent else None})"
            for lower, extent in bounds
        )
        return f"[{', '.join(pairs)}]"

    def _dummy(self, variable: plan.Declared, name: str) -> list[str]:
        symbol = variable.symbol
        absent = f"Array({symbol.name!r})" if variable.bounds else "None"
        lines = [
            f"{name}present = getattr(v, {attribute_of(symbol)!r}, None) is not None"
        ] * symbol.has("optional")
        lines.append(
            f"{name} = getattr(v, {attribute_of(symbol)!r}, None)"
            + f" or {absent}" * bool(variable.bounds)
        )
        if variable.bounds and not variable.is_deferred:
            lines.append(
                f"{name} = {name}.rebound({symbol.name!r}, {self._bounds(variable.bounds)})"
            )
            lines += [f"{name}present = {name}.data is not None"] * symbol.has("optional")
        elif variable.bounds and symbol.intent is ir.Intent.WRITE:
            lines.append(f"{name}.data = None")
        return lines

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
            return self.text(self.constant(variable.initial or 0, variable.type))
        work_arrays += [name] * (not variable.symbol.has("pointer"))
        if variable.is_deferred:
            return f"Array({label})"
        dtype = dtype_of(variable.type).str
        return (
            f"run.array({label}, {dtype!r}, {self._bounds(variable.bounds)}, {variable.initial!r})"
        )

    def body(
        self, statements: Iterable[code.Statement], depth: int, is_certain: bool = True
    ) -> list[str]:
        """`is_certain` is false under a condition, where what cannot run may never be reached."""
        lines = [
            line
            for statement in statements
            for line in self.statement(statement, depth, is_certain)
        ]
        return lines or ["    " * depth + "pass"]

    def statement(self, statement: code.Statement, depth: int, is_certain: bool) -> list[str]:
        indent, text = "    " * depth, self.text
        match statement:
            case code.If():
                lines = [
                    f"{indent}if {text(statement.condition)}:",
                    *self.body(statement.body, depth + 1, False),
                ]
                otherwise = [f"{indent}else:", *self.body(statement.otherwise, depth + 1, False)]
                return lines + otherwise * bool(statement.otherwise)
            case code.While():
                return [
                    f"{indent}while {text(statement.condition)}:",
                    *self.body(statement.body, depth + 1, is_certain),
                ]
            case code.For():
                counter = statement.counter
                return [
                    f"{indent}trips = {text(statement.trips)}",
                    indent + self.assignment(counter, text(statement.start)),
                    f"{indent}for _ in range(trips):",
                    *self.body(statement.body, depth + 1, is_certain),
                    f"{indent}    "
                    + self.assignment(counter, f"{text(counter)} + {text(statement.step)}"),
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
            case plan.Unlowered() if is_certain:
                raise ObstacleError(statement.obstacle)
        return [indent + self._simple(statement)]

    def _simple(self, statement: code.Statement) -> str:
        match statement:
            case code.Set():
                return self.assignment(statement.target, self.text(statement.value))
            case code.Leave():
                return f"raise LeaveBlock({statement.name!r})"
            case plan.Stop():
                return f"raise RunError({statement.message!r})"
            case plan.Unlowered():
                return f"raise RunError({cannot_run(statement.obstacle, statement.node)!r})"
            case plan.Allocate() | plan.Deallocate():
                array, is_pointer = (
                    self.place(statement.place),
                    statement.place.symbols[-1].has("pointer"),
                )
                if isinstance(statement, plan.Deallocate):
                    return f"run.deallocate({array}, {is_pointer})"
                dtype = dtype_of(statement.place.type()).str
                bounds = self._bounds(statement.bounds)
                return f"run.allocate({array}, {dtype!r}, {bounds}, {is_pointer})"
            case plan.Point():
                pointer, target = self.place(statement.pointer), statement.target
                return f"run.point({pointer}, {self.place(target.place)}, {self.spans(target)})"
            case plan.HostCall():
                return self.text(statement)
        unsupported(None, f"the Python host has no form for {type(statement).__name__}")

    def _offload(self, offload: plan.Offload, depth: int) -> list[str]:
        indent = "    " * depth
        if offload.disjoint:
            tests = " or ".join(
                f"{self.place(a)}.overlaps({self.place(b)})" for a, b in offload.disjoint
            )
            guarded = self._launches(offload, depth + 1)
            return [
                f"{indent}if {tests}:",
                *self.body(offload.fallback, depth + 1),
                f"{indent}else:",
                *guarded,
            ]
        return self._launches(offload, depth)

    def _launches(self, offload: plan.Offload, depth: int) -> list[str]:
        indent = "    " * depth
        arguments = [argument for launch in offload.launches for argument in launch.arguments]
        scratch = list(dict.fromkeys(a for a in arguments if isinstance(a, plan.Scratch)))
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
        steps += [f"run.release({', '.join(s.name for s in scratch)})"] * bool(scratch)
        return [
            *self.body(offload.setup, depth),
            f"{indent}if {self.text(offload.points)} > 0:",
            *(f"{indent}    {step}" for step in steps),
            *(self.body(offload.afterwards, depth) if offload.afterwards else ()),
        ]

    def _argument(self, argument: code.Expr | plan.Buffer | plan.Scratch) -> str:
        if isinstance(argument, plan.Buffer):
            return f"{self.place(argument.place)}.on_device({argument.is_written})"
        return (
            f"{argument.name}.on_device(True)"
            if isinstance(argument, plan.Scratch)
            else self.text(argument)
        )


def cannot_run(obstacle: Obstacle, node: ir.Node) -> str:
    return obstacle.explain("this cannot be run through pyopencl", node)
