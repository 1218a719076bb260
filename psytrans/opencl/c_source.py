"""Kernels as OpenCL C. This only spells: every decision on meaning was made in lowering."""

import math
import re
from collections.abc import Iterable
from typing import Any

from psytrans.analysis import Numeric
from psytrans.lowering import code
from psytrans.lowering.algebra import is_constant, walk
from psytrans.lowering.code import Expr
from psytrans.lowering.plan import Target
from psytrans.lowering.reducing import identity
from psytrans.opencl import c_branches
from psytrans.opencl.c_branches import VectorLoop
from psytrans.opencl.c_folds import Fold, fold, folded_variables
from psytrans.opencl.c_helpers import Helpers, c_type
from psytrans.opencl.c_maths import INLINED
from psytrans.psyir import Operator

_SPELLINGS = {
    Operator.NE: "!=",
    Operator.NOT: "!",
    Operator.AND: "&&",
    Operator.OR: "||",
    Operator.EQV: "==",
    Operator.NEQV: "!=",
}
_PRIMARY, _UNARY, _CONDITIONAL = 9, 8, 0
_LEVELS = {"*": 7, "/": 7, "+": 6, "-": 6, "<": 5, "<=": 5, ">": 5, ">=": 5, "==": 4, "!=": 4}
_LEVELS |= {"&&": 2, "||": 1}
#: A vector loop works on this many bytes of its widest type at once, unless its kernel says.
_VECTOR_BYTES = 64
#: Without this, LLVM splits each vector in two even where a register would hold it.
_WHOLE_REGISTERS = "__attribute__((min_vector_width({})))\n"
#: A call stops a loop from being vectorised, so functions of up to this many nodes are inlined.
_MOST_INLINED = 4000


def c_source(kernels: Iterable[code.Kernel], target: Target) -> str:
    """A whole program: the kernels, with the functions and tables that they use."""
    printer = _Printer(target)
    for kernel in kernels:
        printer.vector_bytes = kernel.vector_bytes or _VECTOR_BYTES
        printer.function(kernel)
    text = "\n".join(
        [
            *printer.tables.values(),
            *printer.helpers.definitions.values(),
            *printer.functions.values(),
        ]
    )
    pragmas = [f"#pragma OPENCL FP_CONTRACT {'OFF' if target.reproducible else 'ON'}\n"]
    if needs_doubles(text):
        pragmas.insert(0, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n")
    return "".join(pragmas) + "\n" + text


def needs_doubles(source: str) -> bool:
    bare = re.sub(r"//.*", "", source)
    return re.search(r"\bdouble2?\b|\d\.\d*(?:e[+-]?\d+)?(?![\dfe])", bare) is not None


def literal(value: Any, numeric: Numeric) -> str:
    if numeric.is_complex:
        part = Numeric(numeric.category.REAL, numeric.kind)
        return f"({c_type(numeric)})({literal(value.real, part)}, {literal(value.imag, part)})"
    if numeric.is_real:
        if not math.isfinite(value):
            word = "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
            return f"({c_type(numeric)}){word}"
        return repr(value) + "f" * (numeric.kind == 4)
    suffix = "L" * (numeric.kind == 8)
    # The least integer has no literal.
    is_least = value == -(2 ** (8 * numeric.kind - 1)) and numeric.kind >= 4
    return f"({value + 1}{suffix} - 1)" if is_least else f"{int(value)}{suffix}"


class _Printer:
    def __init__(self, target: Target) -> None:
        self.for_cpu, self.reproducible = target.kind == "cpu", target.reproducible
        self.helpers = Helpers(self.for_cpu)
        #: How many nodes each function has with its callees inlined.
        self.sizes: dict[str, int] = {}
        self.vector: VectorLoop | None = None
        self.vector_bytes = _VECTOR_BYTES
        self.tables: dict[str, str] = {}
        self.functions: dict[str, str] = {}

    def function(self, function: code.Function) -> None:
        if function.name in self.functions:
            return
        lines = [f"  {self._declaration(variable)};" for variable in function.variables]
        lines += self._body_in(None, function.body, 1)
        if function.result:
            lines.append(f"  return {function.result.name};")
        parts = list(walk(function.body))
        callees = [part.function.name for part in parts if isinstance(part, code.Invoke)]
        size = self.sizes[function.name] = len(parts) + sum(self.sizes[name] for name in callees)
        head = INLINED if self.for_cpu and size <= _MOST_INLINED else "static inline"
        head += f" {c_type(function.result.type) if function.result else 'void'}"
        if isinstance(function, code.Kernel):
            first, last = function.lines
            origin = f"{function.path.rpartition('/')[2]}:{first}" + f"-{last}" * (last > first)
            notes = [origin, *function.expression.splitlines()]
            head = "".join(f"// {_as_comment(note)}\n" for note in notes)
            head += _WHOLE_REGISTERS.format(8 * self.vector_bytes) * self.for_cpu + "kernel void"
        parameters = ",".join(f"\n    {self._parameter(p)}" for p in function.parameters) or "void"
        signature = f"{head} {function.name}({parameters})"
        self.functions[function.name] = "\n".join([signature, "{", *lines, "}\n"])

    def _declaration(self, variable: code.Scalar | code.Array) -> str:
        text = f"{c_type(variable.type)} {variable.name}"
        if isinstance(variable, code.Scalar):
            return text
        return "local " * (variable.space == "local") + f"{text}[{variable.size}]"

    def _parameter(self, parameter: code.Scalar | code.Pointer) -> str:
        if isinstance(parameter, code.Scalar):
            return f"{c_type(parameter.type)} {'*' * parameter.is_reference}{parameter.name}"
        array = parameter.array
        const = "const " * (not parameter.is_written and array.space != "constant")
        restrict = "restrict " * parameter.is_restricted
        return f"{array.space} {const}{c_type(array.type)} *{restrict}{array.name}"

    def body(self, body: code.Body, depth: int) -> list[str]:
        return [line for statement in body for line in self.statement(statement, depth)]

    def _body_in(self, vector: VectorLoop | None, body: code.Body, depth: int) -> list[str]:
        outer, self.vector, lines = self.vector, vector, []
        if vector:
            for element in c_branches.early_elements(body):
                name = f"At{len(vector.pointers) + 1}"
                lines.append("  " * depth + f"__auto_type {name} = &{self.text(element)};")
                vector.pointers[element] = name
        lines += self.body(body, depth)
        self.vector = outer
        return lines

    def _braced(self, head: str, body: code.Body, depth: int) -> list[str]:
        return ["  " * depth + f"{head} {{", *self.body(body, depth + 1), "  " * depth + "}"]

    def statement(self, statement: code.Statement, depth: int) -> list[str]:
        indent, text = "  " * depth, self.text
        match statement:
            case code.Set():
                return [f"{indent}{text(statement.target)} = {text(statement.value)};"]
            case code.If():
                return self._branch(statement, depth)
            case code.For():
                return self._loop(statement, depth)
            case code.While():
                head = f"while ({text(statement.condition)})"
                return [*self._in_order(depth), *self._braced(head, statement.body, depth)]
            case code.Block():
                return [*self.body(statement.body, depth), f"{indent}{statement.name}:;"]
            case code.Leave():
                return [f"{indent}goto {statement.name};"]
            case code.Barrier():
                return [f"{indent}barrier(CLK_LOCAL_MEM_FENCE);"]
        assert isinstance(statement, code.Invoke)
        return [f"{indent}{text(statement)};"]

    def _branch(self, branch: code.If, depth: int) -> list[str]:
        arm = c_branches.distinct_arm(branch) if self.vector else branch.body
        lines = self._braced(f"if ({self.text(branch.condition)})", arm, depth)
        if self.vector and c_branches.stores_differ(branch):
            lines.insert(-1, "  " * (depth + 1) + c_branches.store_fence(self.vector.count))
        if branch.otherwise:
            lines[-1:] = self._braced("} else", branch.otherwise, depth)
        return lines

    def _loop(self, loop: code.For, depth: int) -> list[str]:
        indent, left, counter = "  " * depth, f"left{depth}", self.text(loop.counter, _PRIMARY)
        step = (
            f"{counter}++" if is_constant(loop.step, 1) else f"{counter} += {self.text(loop.step)}"
        )
        # The count is taken first, because it may read the counter's old value.
        lines = [f"{indent}{{", f"{indent}  long {left} = {self.text(loop.trips)};"]
        lines.append(f"{indent}  {counter} = {self.text(loop.start)};")
        body = self._body_in(VectorLoop(left) if loop.is_vector else None, loop.body, depth + 2)
        if loop.is_vector and any(c_branches.ONE.name in line for line in body):
            lines.append(f"{indent}  {c_branches.declare_one(left)}")
        if loop.is_vector and is_constant(loop.step, 1):
            for element in c_branches.masked_rows(loop):
                self.helpers.definitions["Fetch"] = c_branches.FETCH_ROW
                size = f"{left} * {element.type.size}"
                lines.append(f"{indent}  Fetch(&{self.text(element)}, {size});")
        folds = self._folds(loop) if loop.is_vector else []
        lines += [f"{indent}  {each.before}" for each in folds]
        if loop.is_vector:
            sizes = [e.type.size for e in walk(loop.body) if isinstance(e, code.Element)]
            width = self.vector_bytes // max(4, *sizes or [8])
            lines.append(f"{indent}  #pragma clang loop vectorize(enable) vectorize_width({width})")
        else:
            lines += self._in_order(depth + 1)
        return [
            *lines,
            f"{indent}  for (; {left} > 0; {left}--, {step}) {{",
            *(f"{indent}    {each.trip_start}" for each in folds),
            *body,
            *(f"{indent}    {each.trip_end}" for each in folds),
            f"{indent}  }}",
            *(f"{indent}  {each.after}" for each in folds),
            f"{indent}}}",
        ]

    def _in_order(self, depth: int) -> list[str]:
        """Intel's driver regroups the sums of a loop that it vectorises, even unasked."""
        return ["  " * depth + "#pragma clang loop vectorize(disable)"] * self.reproducible

    def _folds(self, loop: code.For) -> list[Fold]:
        return [
            fold(variable, combiner, self.text(identity(combiner, variable.type)), self.helpers)
            for variable, combiner in folded_variables(loop.body).items()
            # A fold does not keep the first of two zeros that differ in sign.
            if not (self.reproducible and variable.type.is_real)
        ]

    def text(self, expr: Expr, least: int = _CONDITIONAL) -> str:
        spelt, level = self._spell(expr)
        return spelt if level >= least else f"({spelt})"

    def _call(self, name: str, arguments: Iterable[Expr]) -> tuple[str, int]:
        return f"{name}({', '.join([self.text(argument) for argument in arguments])})", _PRIMARY

    def _spell(self, expr: Expr) -> tuple[str, int]:
        match expr:
            case code.Constant():
                spelt = literal(expr.value, expr.type)
                return spelt, _UNARY - 1 if spelt[0] in "-(" else _PRIMARY
            case code.Scalar():
                return (f"*{expr.name}", _UNARY) if expr.is_reference else (expr.name, _PRIMARY)
            case code.Element() if self.vector and expr in self.vector.pointers:
                return f"*{self.vector.pointers[expr]}", _UNARY
            case code.Element():
                return f"{self._array(expr.array)}[{self.text(expr.offset)}]", _PRIMARY
            case code.Address() if expr.target:
                return f"&{self.text(expr.target, _UNARY)}", _UNARY
            case code.Address():
                return "0", _PRIMARY
            case code.Convert():
                return self._conversion(expr)
            case code.Select():
                chosen = expr.chosen
                if self.vector:
                    chosen = c_branches.distinct_value(chosen, expr.otherwise)
                parts = [self.text(part, 1) for part in (expr.condition, chosen, expr.otherwise)]
                return "{} ? {} : {}".format(*parts), _CONDITIONAL
            case code.Query():
                return f"(long)get_{expr.name}(0)", _UNARY
            case code.Builtin():
                return self._call(self.helpers.for_builtin(expr), expr.operands)
            case code.Invoke():
                self.function(expr.function)
                return self._call(expr.function.name, expr.arguments)
        assert isinstance(expr, code.Operation)
        return self._operation(expr)

    def _array(self, array: code.Array) -> str:
        if array.values and array.name not in self.tables:
            values = ", ".join(literal(value, array.type) for value in array.values)
            self.tables[array.name] = (
                f"constant {c_type(array.type)} {array.name}[] = {{{values}}};\n"
            )
        return array.name

    def _conversion(self, expr: code.Convert) -> tuple[str, int]:
        if helper := self.helpers.for_conversion(expr):
            return self._call(helper, [expr.operand])
        return f"({c_type(expr.type)}){self.text(expr.operand, _UNARY)}", _UNARY

    def _operation(self, expr: code.Operation) -> tuple[str, int]:
        if helper := self.helpers.for_operation(expr):
            return self._call(helper, expr.operands)
        sign = _SPELLINGS.get(expr.operator, expr.operator.spelling)
        if len(expr.operands) == 1:
            spelt, level = sign + self.text(expr.operands[0], _PRIMARY), _UNARY
        else:
            level = _LEVELS[sign]
            left, right = expr.operands
            spelt = f"{self.text(left, level)} {sign} {self.text(right, level + 1)}"
        # C computes narrow integers in a wider type.
        if expr.type.is_integer and expr.type.kind < 4:
            return f"({c_type(expr.type)})({spelt})", _UNARY
        return spelt, level


def _as_comment(text: str) -> str:
    """Text that cannot end its line or join it to the next."""
    return re.sub(r"[^ -~]|\\|\?", "_", text)
