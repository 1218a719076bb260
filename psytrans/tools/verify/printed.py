"""Comparing the text that two versions print: word for word, but numbers within a tolerance."""

import re
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal
from itertools import zip_longest
from math import inf, isfinite

import numpy as np

from psytrans.tools.verify.differences import Difference, Tolerance
from psytrans.tools.verify.noise import ROUNDING_WEIGHT

# Fortran drops the E from an exponent of three digits. With no point or sign, it is hexadecimal.
_REAL = r"(?:\d+\.\d*|\.\d+)(?:[edq][-+]?\d{1,4}|[-+]\d{3}(?![\d.]))?|\d+[edq][-+]\d{1,4}"
_TOKEN = re.compile(rf"[-+]?(?:{_REAL}|\d+|(?:nan|infinity|inf)\b)|[^\W\d]\w*|\S", re.I)
_IS_REAL = re.compile(rf"[-+]?(?:{_REAL})", re.I)
_IS_FINITE = re.compile(r"[-+]?\.?\d")
_IS_UNDEFINED = re.compile(r"[-+]?(?:nan|infinity|inf)", re.I)
#: A line may differ from run to run if it says that it is about time.
TIMING = re.compile(
    r"time|timing|sec|elapsed|wall|cpu|clock|took|overhead|speed|rate|flop|mop|\bm?s\b|b/s|date",
    re.I,
)
#: A default real prints no more digits than this.
_SINGLE_DIGITS = 9
#: The largest relative error that rounding may excuse; near zero, its square is the error.
_NOISE_CEILING = 1e-3


@dataclass(frozen=True)
class TextComparison:
    tolerance: Tolerance
    #: Of a line.
    is_ignored: Callable[[str], object]
    #: The tokens that are times: the form of each one's line, and its position there.
    times: Set[tuple[str, int]] = frozenset()
    #: What the original prints when its rounding is changed.
    probes: Sequence[str] = ()

    def difference(self, name: str, expected: str, found: str) -> Difference:
        lines = [_lines(text, self.is_ignored) for text in (expected, found)]
        probes = [dict(_lines(text, self.is_ignored)) for text in self.probes]
        count = wrong = 0
        worst, rank = Difference(name, 0, 0), (False, 0.0)
        for (number, old), (_, new) in zip_longest(*lines, fillvalue=(0, "(no such line)")):
            nearby = [_TOKEN.findall(text.get(number, "")) for text in probes if old != new]
            for error, size, is_wrong in self._errors(old, new, nearby):
                count, wrong = count + 1, wrong + is_wrong
                if (is_wrong, error) > rank:
                    rank, place = (is_wrong, error), f"line {number}" if number else "the end"
                    relative = error / size if size else inf
                    worst = Difference(name, 0, 0, error, relative, place, old.strip(), new.strip())
        return worst._replace(compared=count, wrong=wrong)

    def varying(self, runs: Sequence[str]) -> Iterator[tuple[str, int]]:
        """Each line and position at which some runs of one program disagree."""
        for line, *others in zip_longest(*(text.split("\n") for text in runs), fillvalue=""):
            if not self.is_ignored(line):
                tolerance = None if TIMING.search(line) else self.tolerance
                for other in set(others) - {line}:
                    for at, pair in enumerate(_pairs(line, other)):
                        error, _, allowed = _gap(*pair, tolerance)
                        yield from [(line or other, at)] * (error > allowed)

    def _errors(
        self, old: str, new: str, nearby: list[list[str]]
    ) -> Iterator[tuple[float, float, bool]]:
        """For each token that counts: its error, its size, and whether it is wrong."""
        pairs, form = _pairs(old, new), form_of(old) if self.times else ""
        times = {at for at in range(len(pairs)) if (form, at) in self.times}
        for at, (a, b) in enumerate(pairs):
            if at in times or (times and a == b and not _IS_FINITE.match(a)):
                continue  # The words beside a time are no evidence.
            error, size, allowed = _gap(a, b, self.tolerance)
            if error > allowed and _IS_REAL.fullmatch(a):
                moves = (_gap(a, tokens[at])[0] for tokens in nearby if len(tokens) == len(pairs))
                noise = ROUNDING_WEIGHT * max(filter(isfinite, moves), default=0)
                allowed += min(noise, _NOISE_CEILING * max(size, _NOISE_CEILING))
            yield error, size, error > allowed


def form_of(line: str) -> str:
    """A line without its numbers."""
    return " ".join("#" if _IS_FINITE.match(t) else t for t in _TOKEN.findall(line))


def _pairs(old: str, new: str) -> list[tuple[str, str]]:
    return list(zip_longest(_TOKEN.findall(old), _TOKEN.findall(new), fillvalue=""))


def has_only_undefined_reals(text: str, is_ignored: Callable[[str], object]) -> bool:
    lines = (line for _, line in _lines(text, is_ignored) if not TIMING.search(line))
    tokens = [token for line in lines for token in _TOKEN.findall(line)]
    is_undefined = any(_IS_UNDEFINED.fullmatch(token) for token in tokens)
    return is_undefined and not any(_IS_REAL.fullmatch(token) for token in tokens)


def _lines(text: str, is_ignored: Callable[[str], object]) -> list[tuple[int, str]]:
    numbered = enumerate(text.split("\n"), 1)
    return [(n, line) for n, line in numbered if line.strip() and not is_ignored(line)]


def _gap(a: str, b: str, tolerance: Tolerance | None = None) -> tuple[float, float, float]:
    """The error between two tokens, the size of the first, and the error that is allowed."""
    if a == b:
        return 0.0, 0.0, 0.0
    if not (_IS_FINITE.match(a) and _IS_FINITE.match(b)):
        return inf, 0.0, 0.0
    x, y = _number(a), _number(b)
    error, size = float(abs(x - y)), float(abs(x))
    if tolerance is None or tolerance.is_bitwise or not _IS_REAL.fullmatch(a):
        return error, size, 0.0
    _, digits, exponent = x.as_tuple()
    rtol = tolerance.relative(np.float32 if len(digits) <= _SINGLE_DIGITS else np.float64)
    # Two close values may round to different last digits. A zero's exponent tells nothing.
    last_digit = float(Decimal(10) ** min(int(exponent), int(y.as_tuple().exponent)))
    allowed = (tolerance.atol or 0) + rtol * size + 1.01 * last_digit
    return error, size, allowed if isfinite(allowed) else 0.0


def _number(token: str) -> Decimal:
    return Decimal(re.sub(r"[dq]|(?<=[\d.])(?=[-+])", "e", token.lower()))
