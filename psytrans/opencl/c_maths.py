"""The functions of maths.cl, in one precision, in place of the driver's."""

import re
from functools import cache
from importlib.resources import files

INLINED = "static inline __attribute__((always_inline))"
_WORDS = {
    "float": {"U": "uint", "S": "int", "BITS": "32", "FRACTION": "23", "BIAS": "127"},
    "double": {"U": "ulong", "S": "long", "BITS": "64", "FRACTION": "52", "BIAS": "1023"},
}
#: PoCL optimises once before it links its own functions in. A loop that calls even these stays
#: scalar then, and may be left in a form that the second attempt cannot vectorise.
_INSTRUCTIONS = {"fma": "abc", "copysign": "ab"} | dict.fromkeys(
    ["fabs", "sqrt", "trunc", "floor", "ceil"], "a"
)
_INSTRUCTION = """T v_{name}({parameters})
{{
#if defined(__FMA__) || defined(__aarch64__)
  return EITHER(__builtin_{name}f; __builtin_{name})({arguments});
#else
  return {name}({arguments});
#endif
}}"""


def with_own_maths(text: str, real: str, definitions: dict[str, str], caller: str = "") -> str:
    """C on one real type, calling maths.cl where it can. What it needs joins the definitions."""

    def own(call: re.Match[str]) -> str:
        stem = call[1]
        # A function's call of its own name is to the driver's.
        if stem not in _templates() or stem == caller:
            return call[0]
        name = f"v_{stem}_{real}"
        if name not in definitions:
            head, body = _specialised(_templates()[stem], real).split("\n", 1)
            body = with_own_maths(body, real, definitions, stem)
            definitions[name] = f"{INLINED} {head.replace('(', f'_{real}(')}\n{body}\n"
        return name

    return re.sub(r"\b(?:v_)?(\w+)(?=\()", own, text)


@cache
def _templates() -> dict[str, str]:
    text = files("psytrans.opencl").joinpath("maths.cl").read_text(encoding="utf-8")
    bare = re.sub(r"(?m)^ *//.*\n", "", text)
    templates = {found[1]: found[0] for found in re.finditer(r"(?ms)^[TUS] v_(\w+).*?^}", bare)}
    for name, dummies in _INSTRUCTIONS.items():
        parameters = ", ".join(f"T {dummy}" for dummy in dummies)
        templates[name] = _INSTRUCTION.format(
            name=name, parameters=parameters, arguments=", ".join(dummies)
        )
    return templates


def _specialised(template: str, real: str) -> str:
    def polynomial(found: re.Match[str]) -> str:
        first, *rest = found[real].replace(",", " ").split()
        # The largest term is added last, so that it is rounded only once.
        return f"fma({found['x']}, {_estrin(found['x'], rest)}, {first})"

    choices = r"(?P<float>[^;]*);\s*(?P<double>[^)]*)\)"
    text = re.sub(r"EITHER\(" + choices, lambda found: found[real], template)
    text = re.sub(r"POLYNOMIAL\((?P<x>\w+);" + choices, polynomial, text)
    if real == "float":
        text = re.sub(r"\d\.\d+(e[+-]?\d+)?", r"\g<0>f", text)
    words = _WORDS[real] | {"T": real}
    return re.sub(rf"(?:\b|(?<=as_))({'|'.join(words)})\b", lambda word: words[word[0]], text)


def _estrin(x: str, terms: list[str]) -> str:
    """A polynomial as a tree, whose branches the processor can work on at once."""
    if len(terms) == 1:
        return terms[0]
    pairs = [f"fma({x}, {odd}, {even})" for even, odd in zip(terms[::2], terms[1::2], strict=False)]
    return _estrin(f"({x} * {x})", pairs + terms[2 * len(pairs) :])
