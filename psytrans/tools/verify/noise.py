"""How far rounding alone can move each of the original's results.

The original is rerun with its arithmetic rounded up, and down. It is also rerun at inputs x + d and
x - d, for a tiny random d: in f(x + d) + f(x - d) - 2 f(x), all but the rounding errors cancel.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from psytrans.tools.verify.differences import layout
from psytrans.tools.verify.process import Outcome
from psytrans.tools.verify.variables import Value, Values

#: How many times the movement is allowed. Rounding one way adds up over a sum, so overstates it.
ROUNDING_WEIGHT, _NUDGE_WEIGHT = 2.0, 4.0
_MAX_NUDGES = 40
#: The share of an array that is still only a few elements.
FEW = 0.005


class Noise:
    """Grows with each probe. Keys are the number of a call, from 0, and a variable's name."""

    def __init__(self, inputs: Values, original: Outcome, rerun: Callable[..., Outcome]) -> None:
        self._inputs, self.calls, self._rerun = inputs, original.calls, rerun
        self._moves: dict[tuple[int, str], Any] = {}
        #: The share of each integer or logical that rounding changes, as in a count of iterations.
        self._unsteady: dict[str, float] = {}
        self.probes, self._next_probes = 0, self._each_probe()

    def probe(self) -> bool:
        """Rerun the original once or twice more; False if that has been done often enough."""
        self.probes += 1
        return next(self._next_probes, False)

    def movement(self, turn: int, name: str) -> Any:
        return self._moves.get((turn, name), 0.0)

    def allowance(self, turn: int, name: str) -> Any:
        """A few elements may be beside a pole or a threshold, and move without limit."""
        moves = self.movement(turn, name)
        is_common = self._wild_share(turn, name) > FEW
        return np.minimum(moves, self.ceiling(turn, name)) if is_common else moves

    def ceiling(self, turn: int, name: str) -> float:
        """The most that rounding may excuse throughout, or chaos would excuse everything."""
        data = self.calls[turn].get(name, Value(None)).data
        if not _is_real(data):
            return 0.0
        eps = float(np.finfo(data.dtype).eps)
        inputs = (_largest(data) for data, _ in self._inputs.values() if _is_real(data))
        return float(max(eps ** (1 / 3) * _largest(data), 100 * eps * max(inputs, default=1)))

    def instability(self, turn: int, name: str) -> float:
        """The share of a variable's elements that rounding changes a great deal."""
        return max(self._wild_share(turn, name), self._unsteady.get(name, 0))

    def is_chaotic(self, turn: int) -> bool:
        return any(self._wild_share(turn, name) > FEW for name in self.calls[turn])

    def _wild_share(self, turn: int, name: str) -> float:
        is_wild = np.asarray(self.movement(turn, name) > self.ceiling(turn, name))
        return float(is_wild.sum()) / max(1, is_wild.size)

    def _each_probe(self) -> Iterator[bool]:
        repeats = len(self.calls) - 1
        for rounding in ("up", "down"):
            self._add(ROUNDING_WEIGHT, [self._rerun(repeats, rounding=rounding)])
            yield True
        for seed in range(_MAX_NUDGES):
            pair = [_nudged(self._inputs, seed, sign) for sign in (1, -1)]
            self._add(_NUDGE_WEIGHT, [self._rerun(repeats, values=values) for values in pair])
            yield True

    def _add(self, weight: float, runs: list[Outcome]) -> None:
        for turn, (expected, *calls) in enumerate(
            zip(self.calls, *(r.calls for r in runs), strict=False)
        ):
            for name, value in expected.items():
                others = [call.get(name, Value(None)) for call in calls]
                if value.data is None or any(layout(other) != layout(value) for other in others):
                    continue
                if _is_real(value.data):
                    with np.errstate(all="ignore"):
                        move = np.abs(np.add.reduce([other.data - value.data for other in others]))
                        move = np.nan_to_num(weight * np.ravel(move, "F"), posinf=0)
                    self._moves[turn, name] = np.maximum(self.movement(turn, name), move)
                elif value.data.dtype.kind == "i" and value.data.size:
                    shares = (float(np.mean(other.data != value.data)) for other in others)
                    self._unsteady[name] = max(self._unsteady.get(name, 0), *shares)


def _nudged(values: Values, seed: int, sign: int) -> Values:
    """The values, with the last third of each real's digits changed.

    Code may test for equality, so equal values move alike, and those such as 0, 1 and 0.5 stay.
    """
    multiplier = np.random.default_rng(seed).integers(1 << 62, dtype=np.uint64) * 2 + 1
    found = dict(values)
    for name, (data, lowers) in values.items():
        if _is_real(data):
            size = np.atleast_1d(np.abs(data)).astype(np.float64)
            with np.errstate(all="ignore"):
                bits = size.view(np.uint64)
                steps = ((bits ^ bits >> np.uint64(29)) * np.uint64(multiplier)).view(
                    np.int64
                ) / 2.0**63
                steps[(size < 256) & (size * 256 % 1 == 0)] = 0
                step = sign * np.finfo(data.dtype).eps ** (2 / 3) * steps.reshape(data.shape)
                moved = (data + data * step).astype(data.dtype)
            found[name] = Value(np.where(np.isfinite(moved), moved, data), lowers)
    return found


def _is_real(data: Any) -> bool:
    return data is not None and data.dtype.kind in "fc"


def _largest(data: Any) -> float:
    return float(np.abs(data).max(initial=0, where=np.isfinite(data)))
