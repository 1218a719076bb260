"""Write transformations/reference.md from the transformations' own code. `make docs` runs this."""

import inspect
import re
from dataclasses import fields
from functools import cache
from itertools import groupby
from pathlib import Path
from textwrap import dedent

from psytrans import gocean, transformations
from psytrans.transformations import Transformation

PAGE = Path(__file__).with_name("transformations") / "reference.md"
HEAD = """# Transformation reference

This page is generated from the code by `make docs`. Import the classes from
`psytrans.transformations`, and those of GOcean from `psytrans.gocean`. An option goes to the
constructor, or to `apply` as a keyword. [Writing scripts](../scripts.md#transformations) links to a
page on each family, with its rules and refusals.
"""
FAMILIES = {
    "calls": "Calls",
    "loops": "Loops",
    "arrays": "Arrays",
    "fusion": "Fusion",
    "openmp": "OpenMP",
    "openacc": "OpenACC",
    "opencl": "OpenCL",
    "gocean": "GOcean",
}
BASES = "Base classes"


@cache
def public_classes():
    found = {getattr(package, n) for package in (transformations, gocean) for n in package.__all__}
    return [
        kind for kind in found if issubclass(kind, Transformation) and kind is not Transformation
    ]


def is_base(kind):
    return kind.__doc__.startswith("The base of")


def family(kind):
    known = (FAMILIES[part] for part in kind.__module__.split(".") if part in FAMILIES)
    return BASES if is_base(kind) else next(known, "Others")


def description(kind):
    """The docstring, whose indented paragraphs and pictures of before and after are code."""
    first, *rest = inspect.cleandoc(kind.__doc__).split("\n\n")
    paragraphs = [first]
    for text in rest:
        is_code = text.startswith((" ", "->")) or "  ->" in text
        paragraphs.append(f"```text\n{dedent(text)}\n```" if is_code else text)
    return "\n\n".join(paragraphs)


def comments(kind):
    """The text of the `#:` comment above each option of a class."""
    source = "".join(map(inspect.getsource, reversed(kind.__mro__[:-1])))
    pairs = re.findall(r"((?:^    #:.*\n)+)    (\w+):", source, re.MULTILINE)
    return {name: " ".join(text.replace("#:", "").split()) for text, name in pairs}


def options(kind):
    public = [base for base in kind.__mro__[1:] if base in public_classes() and fields(base)]
    parents = [a for a in public if not any(b is not a and issubclass(b, a) for b in public)]
    inherited = {field for base in parents for field in fields(base)}
    own = [field for field in fields(kind) if field not in inherited]
    if own:
        yield "\n".join(
            ["| Option | Default | Meaning |", "|---|---|---|"]
            + [f"| `{f.name}` | `{f.default!r}` | {comments(kind).get(f.name, '')} |" for f in own]
        )
    if parents:
        links = " and ".join(f"[{base.__name__}](#{base.__name__.lower()})" for base in parents)
        yield f"It {'also ' * bool(own)}has the options of {links}."


def signature(kind):
    targets = list(inspect.signature(kind.rewrite).parameters.values())[1:]
    words = [re.sub(r"[\w.]+\.", "", str(target)) for target in targets]
    return f"`apply({', '.join(words)})`"


def page():
    order = [*FAMILIES.values(), "Others", BASES]
    kinds = sorted(public_classes(), key=lambda kind: (order.index(family(kind)), kind.__name__))
    parts = [HEAD.strip()]
    for title, members in groupby(kinds, family):
        parts.append(f"## {title}")
        for kind in members:
            call = [] if is_base(kind) else [signature(kind)]
            parts += [f"### {kind.__name__}", *call, description(kind), *options(kind)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
