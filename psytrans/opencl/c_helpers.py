"""The small C functions that stand for intrinsics, powers and complex arithmetic."""

import re
from collections.abc import Sequence

from psytrans.analysis import Numeric
from psytrans.lowering import code
from psytrans.opencl.c_maths import INLINED, with_own_maths
from psytrans.psyir import Operator

_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
_PRODUCT = "(T)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x)"
# Smith's division, which is what gfortran does: it overflows only if the result does.
_QUOTIENT = """if (fabs(b.x) < fabs(b.y)) {
    R r = b.x / b.y, d = b.x * r + b.y;
    return (T)((a.x * r + a.y) / d, (a.y * r - a.x) / d);
  }
  R r = b.y / b.x, d = b.y * r + b.x;
  return (T)((a.y * r + a.x) / d, (a.y - a.x * r) / d);"""
_COMPLEX = {
    Operator.MUL: f"return {_PRODUCT};",
    Operator.DIV: _QUOTIENT,
    Operator.EQ: "return a.x == b.x && a.y == b.y;",
    Operator.NE: "return a.x != b.x || a.y != b.y;",
    Operator.POW: """if (a.x == 0 && a.y == 0) return (T)(b.x == 0 && b.y == 0, 0);
  R size = log(hypot(a.x, a.y)), angle = atan2(a.y, a.x), turn = b.x * angle + b.y * size;
  return exp(b.x * size - b.y * angle) * (T)(cos(turn), sin(turn));""",
}
_SQUARING = """ulong n = b < 0 ? -(ulong)b : (ulong)b;
  T result = n & 1 ? a : {one};
  while (n >>= 1) {{
    a = {square};
    if (n & 1) result = {product};
  }}
  return b < 0 ? {inverse} : result;"""
# Unlike sqrt, a power of -0 or of -infinity is positive.
_ROOT = "(a == (T)-INFINITY ? -a : fabs(sqrt(a)))"
#: Real exponents that need no logarithm. The special values are those of pow.
_CHEAP_POWERS = {
    1.0: "a",
    2.0: "a * a",
    3.0: "a * a * a",
    4.0: "(a * a) * (a * a)",
    -1.0: "1 / a",
    0.5: _ROOT,
    1.5: f"fabs(a) * {_ROOT}",
    -0.5: f"1 / {_ROOT}",
    -1.5: f"1 / {_ROOT} / fabs(a)",
}


def c_type(numeric: Numeric) -> str:
    if numeric.is_integer or numeric.is_logical:
        return _INTEGERS[numeric.kind]
    return ("float" if numeric.kind == 4 else "double") + "2" * numeric.is_complex


def _part_type(numeric: Numeric) -> str:
    return c_type(numeric).removesuffix("2")


class Helpers:
    """Defines each helper once, when it is first needed."""

    def __init__(self, for_cpu: bool) -> None:
        self.for_cpu = for_cpu
        self.definitions: dict[str, str] = {}

    def _define(
        self, stem: str, result: Numeric, parameters: Sequence[tuple[str, Numeric]], body: str
    ) -> str:
        types = [c_type(numeric) for _, numeric in parameters]
        signature = [*types, c_type(result)]
        name = "_".join(["f", stem, *(signature if len(set(signature)) > 1 else types[:1])])
        first = parameters[0][1]
        words = {
            "T": c_type(result),
            "R": _part_type(first),
            "U": f"u{types[0]}",
            "BITS": str(8 * first.kind),
        }
        body = re.sub(r"\b(?:T|R|U|BITS)\b", lambda word: words[word[0]], body)
        listed = ", ".join(f"{c} {dummy}" for c, (dummy, _) in zip(types, parameters, strict=True))
        if self.for_cpu and (first.is_real or first.is_complex):
            body = self.own_maths(body, first)
        head = f"{INLINED if self.for_cpu else 'static inline'} {c_type(result)}"
        self.definitions.setdefault(name, f"{head} {name}({listed})\n{{\n  {body}\n}}\n")
        return name

    def own_maths(self, text: str, numeric: Numeric) -> str:
        return with_own_maths(text, _part_type(numeric), self.definitions)

    def for_builtin(self, expr: code.Builtin) -> str:
        spelling = expr.intrinsic.description.opencl(expr.operands[0].type.category)
        assert spelling is not None
        parameters = [
            (d, o.type) for d, o in zip(expr.intrinsic.dummies, expr.operands, strict=False)
        ]
        body = spelling if ";" in spelling else f"return {spelling};"
        return self._define(expr.intrinsic.name.lower(), expr.type, parameters, body)

    def for_conversion(self, expr: code.Convert) -> str | None:
        source, result = expr.operand.type, expr.type
        if source == result and result.is_real:
            # A compiler contracts only within one expression.
            return self._define("rounded", result, [("a", source)], "return a;")
        if result.is_complex:
            body = "return (T)(a.x, a.y);" if source.is_complex else "return (T)(a, 0);"
            part = _part_type(result)
            return self._define(
                "convert", result, [("a", source)], re.sub(r"\ba\b", f"({part})a", body)
            )
        if source.is_complex:
            return self._define("convert", result, [("a", source)], "return (T)a.x;")
        return None

    def for_operation(self, expr: code.Operation) -> str | None:
        first, last = expr.operands[0].type, expr.operands[-1].type
        if expr.operator is Operator.POW and last.is_integer:
            return self._integer_power(first, expr.operands[-1])
        if first.is_complex and expr.operator in _COMPLEX:
            return self._complex(expr.operator, expr.type, first)
        return self._real_power(expr.operands[-1]) if expr.operator is Operator.POW else None

    def _real_power(self, exponent: code.Expr) -> str:
        stem, spelling = "power", "pow(a, b)"
        if isinstance(exponent, code.Constant) and exponent.value in _CHEAP_POWERS:
            stem, spelling = _power_stem(exponent), _CHEAP_POWERS[exponent.value]
        real = exponent.type
        return self._define(stem, real, [("a", real), ("b", real)], f"return {spelling};")

    def _complex(self, operator: Operator, result: Numeric, operands: Numeric) -> str:
        return self._define(
            operator.name.lower(), result, [("a", operands), ("b", operands)], _COMPLEX[operator]
        )

    def _integer_power(self, base: Numeric, exponent: code.Expr) -> str:
        steps = {"one": "1", "square": "a * a", "product": "result * a", "inverse": "1 / result"}
        if base.is_complex:
            times, over = (
                self._complex(operator, base, base) for operator in (Operator.MUL, Operator.DIV)
            )
            steps = {
                "one": "(T)(1, 0)",
                "square": f"{times}(a, a)",
                "product": f"{times}(result, a)",
            }
            steps["inverse"] = f"{over}((T)(1, 0), result)"
        guard = ""
        if base.is_integer:
            guard, steps["inverse"] = "if (b < 0 && a != 1 && a != -1) return 0;\n  ", "result"
        stem, body = "power", _SQUARING
        if isinstance(exponent, code.Constant):
            stem, body = _power_stem(exponent), _unrolled_squaring(exponent.value)
        parameters = [("a", base), ("b", exponent.type)]
        return self._define(stem, base, parameters, guard + body.format(**steps))


def _power_stem(exponent: code.Constant) -> str:
    return f"power_{exponent.value}".replace("-", "minus").replace(".", "p")


def _unrolled_squaring(exponent: int) -> str:
    """The steps that _SQUARING takes for one exponent, in its order, which is gfortran's."""
    lowest, *others = reversed(f"{abs(exponent):b}")
    lines = ["T result = a;" if lowest == "1" else "T result = {one};"]
    for bit in others:
        lines += ["a = {square};", *["result = {product};"] * int(bit)]
    return "\n  ".join([*lines, "return {inverse};" if exponent < 0 else "return result;"])
