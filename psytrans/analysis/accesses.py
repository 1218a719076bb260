"""What running a piece of code does, and how such effects combine."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum

from psytrans import psyir as ir
from psytrans.analysis.aliases import ANYTHING, GLOBALS, OUTSIDE, Variable, may_overlap


class Mode(Enum):
    """How a variable is used."""

    READ = "reads"
    WRITE = "writes"
    #: Only its bounds, allocation or association are looked at.
    INQUIRE = "inquires about"
    #: Its bounds, allocation or association may change, and so its value too.
    RESHAPE = "may reallocate or reassociate"


@dataclass(frozen=True, eq=False)
class Access:
    """One use of a variable."""

    variable: Variable
    mode: Mode
    #: The reference; or the loop, for its counter; or the call or statement that hides the use.
    node: ir.Node
    #: Whether the use is of exactly the elements that `node` names, and always happens with it.
    is_exact: bool = True
    #: The use inside the callee, if a call makes this one.
    inner: "Access | None" = None

    @property
    def writes(self) -> bool:
        return self.mode in (Mode.WRITE, Mode.RESHAPE)

    @property
    def reads(self) -> bool:
        return self.mode is Mode.READ

    @property
    def innermost(self) -> "Access":
        """The use itself, in whichever callee makes it."""
        return self.inner.innermost if self.inner else self

    def conflicts_with(self, other: "Access") -> bool:
        """Whether the order of the two could matter, subscripts aside."""
        modes = {self.mode, other.mode}
        matters = Mode.RESHAPE in modes or (Mode.WRITE in modes and Mode.INQUIRE not in modes)
        return matters and may_overlap(self.variable, other.variable)

    def __str__(self) -> str:
        """Such as "the write of a(i) at line 7"."""
        node, inner = self.node, self.innermost
        line = f" at line {node.location.line}" if node.location else ""
        if self.variable == OUTSIDE:
            return f"the input, output or other outside effect{line}"
        if self.variable in (GLOBALS, ANYTHING):
            if isinstance(inner.node, ir.Call):
                return f"'{inner.node.routine.debug_string()}', whose effects are not known,{line}"
            return f"code that is not understood{line}"
        nouns = {Mode.READ: "read", Mode.WRITE: "write", Mode.INQUIRE: "inquiry"}
        noun = nouns.get(self.mode, "reallocation")
        text = node.debug_string() if isinstance(node, ir.Reference) else str(self.variable)
        routine = inner.node.ancestor(ir.Routine) if self.inner else None
        return f"the {noun} of {text}{f' by {routine.name} in the call' if routine else ''}{line}"


@dataclass(frozen=True, eq=False)
class Jump:
    """A way out of the code other than its end."""

    node: ir.Node
    #: "exit", "cycle", "return", "stop", "go to", or "unknown".
    kind: str
    #: The construct of an EXIT or CYCLE.
    target: ir.Node | None = None
    labels: frozenset[int] = frozenset()
    #: The variables that are certain to have been wholly written by then.
    defined: frozenset[Variable] = frozenset()


def is_covered(variable: Variable, defined: frozenset[Variable]) -> bool:
    """Whether a variable is, or is part of, one of a set."""
    if variable in defined:
        return True
    if not variable.components:
        return False
    lengths = range(len(variable.components))
    return any(Variable(variable.symbol, variable.components[:n]) in defined for n in lengths)


def _uncovered(reads: list[Access], defined: frozenset[Variable]) -> list[Access]:
    if not defined:
        return reads
    # A large routine reads a few variables very many times.
    covered = {v for v in {read.variable for read in reads} if is_covered(v, defined)}
    return [read for read in reads if read.variable not in covered] if covered else reads


@dataclass(eq=False)
class Effects:
    """Everything that a piece of code may do. Results are shared, so treat them as read-only."""

    #: In the order of execution, as far as the text has one.
    accesses: list[Access] = field(default_factory=list)
    #: The reads that may see a value from before the code.
    exposed: list[Access] = field(default_factory=list)
    #: The variables that are certain to have been wholly written when its end is reached.
    defined: frozenset[Variable] = frozenset()
    jumps: list[Jump] = field(default_factory=list)
    reaches_end: bool = True
    #: The labels inside it that some statement of the routine jumps to.
    labels: frozenset[int] = frozenset()
    #: Whether it depends on nothing but the code's own text and declarations.
    is_self_contained: bool = True

    def add(self, access: Access, defines: bool = False) -> None:
        self.accesses.append(access)
        if access.reads and not is_covered(access.variable, self.defined):
            self.exposed.append(access)
        if defines:
            self.defined |= {access.variable}

    def then(self, other: "Effects", is_closed: bool = False) -> None:
        """Append code that runs next. `is_closed` says that nothing outside jumps to its labels."""
        defined = self.defined
        if other.labels:
            # A jump to a label may have passed over some of the writes before it.
            ways = [jump.defined for jump in self.jumps if jump.kind in ("go to", "unknown")]
            ways += [defined] * self.reaches_end
            defined = frozenset.intersection(*ways) if is_closed and ways else frozenset()
        self.accesses += other.accesses
        self.exposed += _uncovered(other.exposed, defined)
        self.jumps += [replace(jump, defined=jump.defined | defined) for jump in other.jumps]
        self.defined = defined | other.defined if other.defined else defined
        self.reaches_end = other.reaches_end and (self.reaches_end or bool(other.labels))
        self.labels |= other.labels
        self.is_self_contained &= other.is_self_contained

    @classmethod
    def either(cls, branches: Iterable["Effects"]) -> "Effects":
        """Exactly one of the branches runs."""
        merged, ends = cls(), []
        for branch in branches:
            merged.defined, merged.reaches_end = frozenset(), True
            merged.then(branch)
            ends += [branch.defined] * branch.reaches_end
        merged.defined = frozenset.intersection(*ends) if ends else frozenset()
        merged.reaches_end = bool(ends)
        return merged

    def perhaps(self) -> "Effects":
        """The code runs any number of times, perhaps none."""
        return replace(self, defined=frozenset(), reaches_end=True)

    def landing(self, jumps: list[Jump]) -> "Effects":
        """The same code, seen from where some of its jumps arrive at its end."""
        if not jumps:
            return self
        ends = [jump.defined for jump in jumps] + [self.defined] * self.reaches_end
        left = [jump for jump in self.jumps if jump not in jumps]
        return replace(self, defined=frozenset.intersection(*ends), jumps=left, reaches_end=True)

    def without(self, symbols: Iterable[ir.Symbol]) -> "Effects":
        """The same code, seen from outside the scope of some variables."""
        hidden = set(symbols)
        return replace(
            self,
            accesses=[a for a in self.accesses if a.variable.symbol not in hidden],
            exposed=[a for a in self.exposed if a.variable.symbol not in hidden],
            defined=frozenset(v for v in self.defined if v.symbol not in hidden),
        )

    def without_bound(self, names: Iterable[ir.Symbol]) -> "Effects":
        """The same code, seen from outside a statement that binds names, as FORALL does.

        A routine that the code calls still sees the outer variables of those names.
        """
        bound = {name.definition for name in names}

        def is_outer(access: Access) -> bool:
            symbol = access.variable.symbol
            named = (name for name in access.node.symbols() if isinstance(name, ir.Symbol))
            return symbol not in bound or all(name.definition is not symbol for name in named)

        return replace(
            self,
            accesses=list(filter(is_outer, self.accesses)),
            exposed=list(filter(is_outer, self.exposed)),
            defined=frozenset(v for v in self.defined if v.symbol not in bound),
        )

    # Questions

    @property
    def writes(self) -> list[Access]:
        return [access for access in self.accesses if access.writes]

    @property
    def reads(self) -> list[Access]:
        return [access for access in self.accesses if access.reads]

    def touching(self, thing: Variable | ir.Symbol) -> list[Access]:
        """The accesses that may be to a variable, under any name."""
        variable = Variable.of(thing) if isinstance(thing, ir.Symbol) else thing
        verdicts = {v: may_overlap(v, variable) for v in {a.variable for a in self.accesses}}
        return [access for access in self.accesses if verdicts[access.variable]]

    def write_to(self, thing: Variable | ir.Symbol) -> Access | None:
        """The first access that may change a variable."""
        return next((access for access in self.touching(thing) if access.writes), None)

    def distinct(self) -> list[Access]:
        """The first access of each variable in each mode."""
        return list({(a.variable, a.mode): a for a in reversed(self.accesses)}.values())[::-1]

    def conflict_with(self, other: "Effects") -> tuple[Access, Access] | None:
        """Two accesses whose order could matter, judged by whole variables."""
        theirs = other.distinct()
        pairs = ((a, b) for a in self.distinct() for b in theirs if a.writes or b.writes)
        return next(((a, b) for a, b in pairs if a.conflicts_with(b)), None)
