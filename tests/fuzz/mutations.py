"""Changes to whole tokens, lines and JSON values, which reach deeper than changes to bytes."""

import json
import re
from dataclasses import fields
from functools import cache

from fuzz.targets import MODEL, transformation_classes

import psytrans
from psytrans import psyir as ir
from psytrans.transformations.log import as_logged

_TOKEN = re.compile(rb"\w+|\s+|.", re.DOTALL)
_ODD_TOKENS = [
    *(b"", b"\n", b"\r\n", b"\t", b"\f", b"&\n", b"\\\n", b"\n     &", b"\0", b"\xe9", b"()"),
    *(b"0", b"-1", b"9" * 30, b"9" * 5000, b"2**2**99", b"1/0", b"1e999", b"9h"),
    *(letter.encode() for letter in "²٣éİſß\u00a0\u2028"),
]
_ODD_VALUES = [None, True, False, 0, 1, 2, -1, 10**9, 1.5, "", "i", "a b", "\ud800", "\0", [], {}]


def mutated(rng, content, seeds):
    """`content` with a change or two, made of its own pieces and those of the seeds."""
    try:
        log = json.loads(content)
        return json.dumps(_mutated_log(rng, log, json.loads(rng.choice(seeds)))).encode()
    except (ValueError, RecursionError):
        pass
    for _ in range(rng.choice([1, 1, 2, 3])):
        by_line = rng.random() < 0.4
        split = (lambda text: text.splitlines(keepends=True)) if by_line else _TOKEN.findall
        pieces = split(content)
        donor = rng.choice([pieces or [b""], split(rng.choice(seeds)), split(rng.choice(seeds))])
        if not by_line and rng.random() < 0.25:
            donor = _ODD_TOKENS
        at, start = rng.randint(0, len(pieces)), rng.randrange(len(donor))
        pieces[at : at + rng.choice([0, 1, 1, 2])] = donor[start : start + rng.choice([0, 1, 1, 3])]
        content = b"".join(pieces)
    return content


def _mutated_log(rng, log, other):
    holders = list(_holders(log))
    if not holders:
        return other
    steps = [each for each in holders if isinstance(each, dict) and "transformation" in each]
    if steps and rng.random() < 0.6:
        step, kinds = rng.choice(steps), {k.__name__: k for k in transformation_classes()}
        if rng.random() < 0.3:
            step["transformation"] = rng.choice(list(kinds))
        names = [
            f.name
            for f in fields(kinds.get(str(step["transformation"]), rng.choice([*kinds.values()])))
        ]
        if names and rng.random() < 0.6:
            step["options"] = {rng.choice(names): _value(rng)}
        else:
            step["arguments"] = [_value(rng, 0.9) for _ in range(rng.choice([1, 1, 2]))]
        return log
    holder, donor = rng.choice(holders), rng.choice(list(_holders(other)))
    key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice([donor, _value(rng)])
    return log


def _holders(value):
    """The lists and objects within a value that are not empty."""
    if value and isinstance(value, list | dict):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from _holders(item)


def _value(rng, chance_of_node=0.2):
    if rng.random() < 0.2:
        return [_value(rng, chance_of_node) for _ in range(rng.randint(1, 2))]
    return rng.choice(_nodes() if rng.random() < chance_of_node else _ODD_VALUES)


@cache
def _nodes():
    tree = psytrans.read(MODEL)
    nodes = [*tree.walk(ir.Node, declarations=True), *tree.walk((ir.Loop, ir.Routine)) * 10]
    return [{"node": each.address, "outline": each.outline} for each in map(as_logged, nodes)]
