"""The values that a routine is called with: those that the user gives, and seeded random ones."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from psytrans import psyir as ir
from psytrans.analysis import numeric_of
from psytrans.analysis.evaluation import Evaluator, UnknownValueError, bound_inquiry
from psytrans.errors import did_you_mean
from psytrans.tools.npz import flattened, nested
from psytrans.tools.verify.errors import VerifyError
from psytrans.tools.verify.roles import Roles
from psytrans.tools.verify.variables import STRUCTURE, Item, Subject, Value, Values

#: Prime, so that tiles, vectors and threads all leave a remainder.
DEFAULT_SIZE = 37
#: Random fields seldom stay finite for many time steps.
_STEPS = 3
_MAX_ELEMENTS, _MAX_ASSUMED = 1 << 27, 1 << 24
_INQUIRIES = (ir.Intrinsic.SIZE, ir.Intrinsic.LBOUND, ir.Intrinsic.UBOUND)

Bounds = list[tuple[int, int]]


@dataclass(frozen=True)
class Inputs:
    """How to call one routine."""

    #: Arrays and scalars by name, as in a .npz file.
    given: Mapping[str, Any] = field(default_factory=dict)
    #: An integer's value, or an array's extents, each of which may be a pair of bounds.
    sizes: Mapping[str, Any] = field(default_factory=dict)
    #: For every other size.
    size: int | None = None
    #: A value for every element, a (low, high) range, "permutation", or None for an absent one.
    values: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    #: Whether the random reals of arrays have both signs.
    is_signed: bool = False
    #: Picks the values of the logicals and integers that choose between branches.
    variant: int = 0
    #: Whether random reals are small and alike, which keeps more schemes stable.
    is_small: bool = False

    @property
    def allows_random(self) -> bool:
        """Given arguments are meant to be complete, unless there are settings for others."""
        is_set = self.sizes or self.values or (self.size, self.seed) != (None, None)
        return bool(is_set or not self.given)


class Maker:
    """Makes each value when it is first needed, since bounds depend on other values."""

    def __init__(self, subject: Subject, roles: Roles, inputs: Inputs) -> None:
        self._subject, self._roles, self._inputs = subject, roles, inputs
        self._items = {part.name: part for item in subject.inputs for part in item.walk()}
        self._by_path = {tuple(p.symbol for p in item.path): item for item in self._items.values()}
        self._size = DEFAULT_SIZE if inputs.size is None else inputs.size
        self._given = self._by_item(dict(flattened(nested(inputs.given))), unused_ok=True)
        self._sizes, self._wishes = self._by_item(inputs.sizes), self._by_item(inputs.values)
        self._made: dict[Item, Value | None] = {}
        #: The items whose values the user left open.
        self.invented: list[Item] = []
        #: The scalars among them that choose between branches.
        self.switches: list[Item] = []

    @cached_property
    def values(self) -> Values:
        """A module variable that keeps its initial value has no entry."""
        made = {name: self.value(item) for name, item in self._items.items()}
        return {name: value for name, value in made.items() if value is not None}

    def _by_item(self, named: Mapping[str, Any], unused_ok: bool = False) -> dict[Item, Any]:
        known = self._subject.by_qualified_name | self._items
        for name in map(str.lower, named):
            is_unused_part = unused_ok and "%" in name and name.partition("%")[0] in known
            if name not in known and not is_unused_part:
                raise VerifyError(
                    f"'{name}' is not an argument of {self._subject.routine.name}, "
                    f"nor a module variable that it uses.{did_you_mean(name, known)}"
                )
        return {known[name.lower()]: v for name, v in named.items() if name.lower() in known}

    def value(self, item: Item) -> Value | None:
        if item not in self._made:
            self._made[item] = None  # Until it is known: stops a cycle.
            self._made[item] = self._make(item)
        return self._made[item]

    def _make(self, item: Item) -> Value | None:
        outer = self.value(item.parent) if item.parent else Value(np.empty((), STRUCTURE))
        if outer is None or outer.data is None:
            return None
        if self._wishes.get(item, "") is None or not self._is_named(item):
            if self._is_missing(item):
                return Value(None)
            if not item.parts and not item.is_deferred and self._roles.is_initialised(item):
                return None
        own = self._bounds(item, outer.data.ndim)
        shape = (*outer.data.shape, *(extent for _, extent in own))
        if np.prod(shape, dtype=float) > _MAX_ELEMENTS and item not in self._given:
            raise VerifyError(f"'{item.name}' would have the shape {shape}; give a smaller --size")
        return Value(self._data(item, shape), (*outer.lowers, *(lower for lower, _ in own)))

    def _is_named(self, item: Item) -> bool:
        tables = self._given, self._sizes, self._wishes
        return any(part in table for part in item.walk() for table in tables)

    def _is_missing(self, item: Item) -> bool:
        """Whether it is to be absent or unallocated."""
        is_optional = item.symbol.has("optional")
        if item in self._wishes:
            if not is_optional and not item.is_deferred:
                raise VerifyError(f"'{item.name}' is not optional, allocatable or a pointer")
            return True
        if is_optional and self._inputs.given:
            return True
        return item.is_deferred and self._roles.starts_unallocated(item)

    # Bounds

    def _bounds(self, item: Item, skipped: int) -> Bounds:
        """The lower bound and extent of each of its own dimensions."""
        if not item.rank:
            return []
        wanted = self._wanted_bounds(item, skipped)
        found = []
        for (lower, upper), (start, extent) in zip(item.symbol.shape, wanted, strict=True):
            if lower is not ir.Extent.DEFERRED:
                start = self._declared(lower, item)
            if upper is ir.Extent.ASSUMED_SIZE and not self._is_sized(item):
                # No check sees an overrun, so there is room for a stride or a packed matrix.
                extent = min(extent * (extent + 1), _MAX_ASSUMED) if item.rank == 1 else 2 * extent
            elif not isinstance(upper, ir.Extent):
                extent = max(0, self._declared(upper, item) - start + 1)
            found.append((start, extent))
        extents, asked = (tuple(extent for _, extent in each) for each in (found, wanted))
        if extents != asked and self._is_sized(item):
            raise VerifyError(
                f"'{item.name}' is declared with the shape {extents} here, but was given {asked}"
            )
        return found

    def _is_sized(self, item: Item) -> bool:
        return item in self._given or item in self._sizes

    def _wanted_bounds(self, item: Item, skipped: int) -> Bounds:
        asked = self._sizes.get(item)
        examples = [self._given[part] for part in item.walk() if part in self._given]
        if asked is None and examples and (item in self._given or item.parts):
            asked = np.shape(examples[0])[skipped:][: item.rank if item.parts else None]
        asked = self._usual_extent(item) if asked is None else asked
        asked = [asked] * item.rank if isinstance(asked, int | np.integer) else asked
        if len(asked) != item.rank:
            raise VerifyError(f"'{item.name}' has rank {item.rank}, but was given {tuple(asked)}")
        pairs = (each if isinstance(each, Sequence) else (1, each) for each in asked)
        return [(lower, max(0, upper - lower + 1)) for lower, upper in pairs]

    def _declared(self, expression: ir.Node, item: Item) -> int:
        number = self._integer(expression)
        if number is None:
            raise VerifyError(
                f"{expression.location}: verify cannot work out '{expression.debug_string()}' in "
                f"the declaration of '{item.name}'. Give its variables with --set, or use --driver"
            )
        return number

    def _integer(self, expression: Any) -> int | None:
        try:
            return int(_InputEvaluator(self).scalar(expression))
        except (UnknownValueError, ArithmeticError, IndexError):
            return None

    def item_at(self, reference: ir.Node) -> Item | None:
        symbols = reference.components() if isinstance(reference, ir.Reference) else []
        return (
            self._by_path.get(tuple(s.definition for s in symbols if s)) if all(symbols) else None
        )

    # Elements

    def _data(self, item: Item, shape: tuple[int, ...]) -> Any:
        if item.type is None:
            if item in self._given or item in self._wishes:
                raise VerifyError(f"'{item.name}' is a structure: name a part, as {item.name}%NAME")
            return np.empty(shape, STRUCTURE)
        if item in self._given:
            if (given := np.shape(self._given[item])) != shape:
                raise VerifyError(f"'{item.name}' has the shape {shape}, but was given {given}")
            return self._converted(item, self._given[item])
        wish = self._wishes.get(item, None if item.rank else self._sizes.get(item))
        wish = _parsed(wish, item) if isinstance(wish, str) and not item.is_text else wish
        is_random = isinstance(wish, tuple) or (isinstance(wish, str) and not item.is_text)
        if wish is not None and not is_random:
            if np.shape(wish) not in ((), shape):
                raise VerifyError(f"'{item.name}' has the shape {shape}, and not {np.shape(wish)}")
            return self._converted(item, np.full(shape, wish))
        if wish is None and self._roles.is_input(item):
            if item.path[0].symbol.is_argument and not self._inputs.allows_random:
                raise VerifyError(
                    f"the inputs lack '{item.name}'; with --seed, what they lack is made at random"
                )
            self.invented.append(item)
        return self._converted(item, self._random(item, shape, wish))

    def _converted(self, item: Item, given: Any) -> Any:
        assert item.type is not None
        data = np.asarray(given)
        accepted = {"integer": "iu", "real": "iuf", "complex": "iufc", "logical": "biu"}
        if data.dtype.kind not in accepted.get(item.type.category.value, "SU"):
            shown = f"values of type {data.dtype}" if data.ndim else repr(data.item())
            raise VerifyError(f"'{item.name}' is {item.type}, but was given {shown}")
        if item.is_text:
            data = np.char.encode(data) if data.dtype.kind == "U" else data
            length = self._integer(item.length or 1) or data.dtype.itemsize
            return np.char.ljust(data, length).astype(item.dtype(length))
        held = np.array(data != 0 if item.type.is_logical else data, item.dtype(), order="F")
        if item.type.is_integer and (held != data).any():
            raise VerifyError(f"'{item.name}' is {item.type}, which cannot hold what it was given")
        return held

    def _random(self, item: Item, shape: tuple[int, ...], wish: Any) -> Any:
        """Each variable has its own stream, so that setting one leaves the others as they were."""
        assert item.type is not None
        random = np.random.default_rng([self._inputs.seed or 0, zlib.crc32(item.name.encode())])
        count = int(np.prod(shape))
        if isinstance(wish, tuple) and not _is_range(wish, item):
            raise VerifyError(f"'{item.name}' is {item.type}, so it cannot have the range {wish}")
        if wish == "permutation":
            return random.permutation(count).reshape(shape) + 1
        if item.is_text:
            if item.symbol.is_argument and not shape and self._roles.is_read(item):
                raise VerifyError(f"'{item.name}' is text: give it with --set {item.name}=TEXT")
            return np.full(shape, "?" * (self._integer(item.length or 1) or 80))
        if item.type.is_logical:
            return random.random(shape) < 0.6 if shape else self._switch(item, [True, False])
        if item.type.is_integer:
            return self._random_integers(item, shape, wish, random)
        low, high = wish or ((0.05, 0.1) if self._inputs.is_small else (0.1, 1))
        parts = random.uniform(low, high, (2, *shape))
        if self._inputs.is_signed and shape and not wish:
            parts *= random.choice([-1, 1], parts.shape)
        return parts[0] + 1j * parts[1] if item.type.is_complex else parts[0]

    def _random_integers(self, item: Item, shape: tuple[int, ...], wish: Any, random: Any) -> Any:
        if wish:
            return random.integers(*wish, shape, endpoint=True)
        if not self._roles.is_input(item):
            # Unlike anything that is likely to be stored there, so that a lost store shows.
            return random.integers(-127, -100, shape)
        if cases := self._roles.cases(item):
            return random.choice(cases, shape) if shape else self._switch(item, cases)
        limits = [tuple(map(self._integer, pair)) for pair in self._index_ranges(item)]
        low = max((low for low, _ in limits if low is not None), default=1)
        high = min((high for _, high in limits if high is not None), default=self._size)
        if not shape:
            size = min(_STEPS, self._size) if self._roles.counts_steps(item) else self._size
            usual = self._roles.first_index(item) or size
            return max(low, min(high, usual)) if limits else usual
        high = max(low, high if limits else min([high, *self._named_sizes()]))
        if self._roles.scatters(item):
            return np.resize(random.permutation(np.arange(low, high + 1)), shape)
        return random.integers(low, high, shape, endpoint=True)

    def _switch(self, item: Item, cases: Sequence[Any]) -> Any:
        """The first variants take each case in turn, and the later ones mix them."""
        variant = self._inputs.variant
        self.switches += [item] * (item in self.invented)
        if variant < len(cases):
            return cases[variant]
        return np.random.default_rng([variant, zlib.crc32(item.name.encode())]).choice(cases)

    def _index_ranges(self, item: Item) -> list[tuple[Any, Any]]:
        """The bounds of the dimensions that it is used as a subscript of."""
        ranges = []
        for array, dimension in self._roles.subscripted_by(item):
            other = self.item_at(array)
            if other and item.rank and (value := self.value(other)) and value.data is not None:
                at = dimension - other.rank
                ranges.append((value.lowers[at], value.lowers[at] + value.data.shape[at] - 1))
            elif (symbol := array.components()[-1]) and dimension < len(symbol.shape):
                ranges.append(symbol.shape[dimension])
        return ranges

    def _named_sizes(self) -> list[int]:
        return [
            int(n) for item, n in self._sizes.items() if not item.rank and isinstance(n, Integral)
        ]

    def _usual_extent(self, item: Item) -> int:
        """An assumed-size array is as long as any size that was named."""
        is_open = any(upper is ir.Extent.ASSUMED_SIZE for _, upper in item.symbol.shape)
        return max([self._size, *self._named_sizes()]) if is_open else self._size


def _is_range(pair: tuple[Any, ...], item: Item) -> bool:
    kind = {"i": Integral, "f": Real, "c": Real}.get(item.dtype().kind)
    if kind is None or len(pair) != 2 or (item.type and item.type.is_logical):
        return False
    most = 2**63 - 1 if kind is Integral else 1e307  # NumPy draws from no wider a range.
    return all(isinstance(end, kind) for end in pair) and -most <= pair[0] <= pair[1] <= most


def _parsed(text: str, item: Item) -> Any:
    """A value or a range, written as in Fortran."""
    if text == "permutation":
        return text
    try:
        values = tuple(map(_number, text.lower().split(":", 1)))
    except ValueError:
        raise VerifyError(f"'{item.name}' is {item.type}, but was given {text!r}") from None
    return values[0] if len(values) == 1 else values


def _number(word: str) -> bool | int | float | complex:
    word = word.strip().replace("d", "e")
    if word.strip(".") in ("t", "true", "f", "false"):
        return "t" in word
    if "," in word:
        real, imaginary = map(float, word.strip("()").split(","))
        return complex(real, imaginary)
    return int(word) if word.lstrip("+-").isdecimal() else float(word)


class _InputEvaluator(Evaluator):
    """Evaluates a declaration's expressions, in which the inputs may take part."""

    def __init__(self, maker: Maker) -> None:
        super().__init__(numeric_of)
        self._maker = maker

    def value(self, node: ir.Node) -> Any:
        if item := self._maker.item_at(node):
            return self._input(item, node)
        if isinstance(node, ir.IntrinsicCall) and node.intrinsic in _INQUIRIES:
            array, *others = node.arguments
            if (item := self._maker.item_at(array)) and not array.walk(ir.Range):
                made = self._made(item)
                if not others and node.intrinsic is ir.Intrinsic.SIZE:
                    return made.data.size
                at = self.scalar(others[0]) - 1
                return bound_inquiry(node.intrinsic, made.lowers[at], made.data.shape[at])
        return super().value(node)

    def _input(self, item: Item, reference: Any) -> Any:
        if self._maker.value(item) is None and item.symbol.initial_value:
            return self.value(item.symbol.initial_value)
        made = self._made(item)
        indices = [self.scalar(index) for part in reference.path for index in part.indices]
        offsets = (index - lower for index, lower in zip(indices, made.lowers, strict=False))
        return np.asarray(made.data)[tuple(offsets)].tolist()

    def _made(self, item: Item) -> Value:
        made = self._maker.value(item)
        if made is None or made.data is None:
            raise UnknownValueError
        return made
