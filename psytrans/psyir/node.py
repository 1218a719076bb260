"""The base of the tree. Walking, copying, comparing and undo all derive from declared fields."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, ClassVar, Self, TypeVar, cast

from psytrans.errors import GenerationError
from psytrans.psyir import services
from psytrans.psyir.child_list import ChildList
from psytrans.psyir.edits import ABSENT, accounted_for, store, transaction
from psytrans.psyir.fields import Attribute, Named
from psytrans.psyir.name_index import PINNED, NameIndex
from psytrans.psyir.navigation import Kinds, N, Navigation
from psytrans.psyir.source import SourceText
from psytrans.psyir.views import Viewable

T = TypeVar("T")


class Node(Navigation, Viewable):
    """A node of the PSyIR.

    `==` compares structure, so `node in some_list` does too. Sets and dicts go by identity.
    """

    #: The text that the node was read from, if it is a statement; `closing` is its END.
    source: SourceText | None = None
    closing: SourceText | None = None
    #: Whether the node's own statement has changed since then.
    edited = False
    read_only = False
    #: The text of its contents, for as long as that has not been parsed.
    pending: services.Pending | None = None
    #: PSyclone's link to fparser's tree, which psytrans does not keep.
    ast: None = None
    #: Whether it is written in the statement of a node above it, as a function's type can be.
    is_in_parent_text = False
    #: Whether the children are statements, which own their text.
    holds_statements: ClassVar[bool] = False
    #: Whether an unparsed node of this class holds only expressions.
    is_simple: ClassVar[bool] = True
    #: For the modules that cannot import the classes Routine and Directive.
    is_routine: ClassVar[bool] = False
    is_directive: ClassVar[bool] = False

    _defaults: ClassVar[dict[str, Any]] = {}
    _compared: ClassVar[tuple[str, ...]] = ()
    _children: tuple[Node, ...] = ()
    _cache: dict[Hashable, Any] | None = None
    #: Facts that no edit inside an inner routine can change.
    _outline: dict[Hashable, Any] | None = None
    _index: NameIndex | None = None

    def __init_subclass__(cls) -> None:
        fields = {
            name: field
            for base in reversed(cls.__mro__)
            for name, field in vars(base).items()
            if isinstance(field, Attribute)
        }
        cls._defaults = {name: field.default for name, field in fields.items()}
        cls._compared = tuple(name for name, field in fields.items() if field.compare)

    def __init__(self, children: Iterable[Node] = (), **fields: Any) -> None:
        self.__dict__.update(self._defaults, **fields)
        if children:
            self.fill(children)

    # Building, for constructors and the reader. These are not edits.

    def fill(self, children: Iterable[Node]) -> None:
        """Give a node under construction its children."""
        self._children = tuple(children)
        for node in self._children:
            if "_parent" not in node.__dict__:
                node._parent = self
            elif node._parent is None or node._parent is self:
                # It has been in a tree, so a rollback must be able to put it back there.
                store(node, node.__dict__, "_parent", self)
            else:
                raise _already_placed(node)

    def beside(self, part: N) -> N:
        """Make a node under construction the parent of a part that is not among its children."""
        part._parent = self
        return part

    def preset(self, **fields: Any) -> Self:
        """Give a node under construction the values of some fields."""
        self.__dict__.update(fields)
        return self

    def defer(self, pending: services.Pending) -> Self:
        """Leave the node's contents unparsed until something asks for them."""
        self.pending = pending
        return self

    def expand(self) -> None:
        """Parse the node's contents, if that has not been done."""
        if pending := self.pending:
            self.pending = None
            try:
                with accounted_for():  # Parsing is no edit, whatever it stores.
                    pending.expand(self)
            except BaseException:
                self.pending = pending
                raise

    # Looking down

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The children as they are now; later edits do not change the tuple."""
        if self.pending:
            self.expand()
        return self._children

    @property
    def children(self) -> ChildList:
        return ChildList(self)

    @children.setter
    def children(self, nodes: Iterable[Node]) -> None:
        self._replace_children(tuple(nodes))

    def parts(self, declarations: bool) -> tuple[Node, ...]:
        """The children, and whatever else the node holds beside them, in source order."""
        return self.nodes

    def walk(
        self,
        my_type: Kinds[N],
        stop_type: Kinds[Node] | None = None,
        depth: int | None = None,
        *,
        declarations: bool = False,
    ) -> list[N]:
        """The nodes of a type, this one included, in source order.

        The walk does not go beneath a `stop_type`, nor into declarations unless asked.
        It parses only the statements that could hold what is wanted.
        """
        wanted = my_type if isinstance(my_type, tuple) else (my_type,)
        found: list[N] = []
        stack = [self]
        while stack:
            node = stack.pop()
            if isinstance(node, my_type):
                found.append(node)
            if stop_type and isinstance(node, stop_type):
                continue
            if node.pending is None or declarations or node.may_hold(wanted):
                stack += node.parts(declarations)[::-1]
        return found if depth is None else [node for node in found if node.depth == depth]

    @property
    def abs_position(self) -> int:
        """How many nodes come before it in a walk of the whole tree."""
        return next(at for at, node in enumerate(self.root.walk(Node)) if node is self)

    def loops(self) -> list[Any]:
        """The counted loops at or beneath this node."""
        return [] if self.is_simple else [loop for n in self.parts(False) for loop in n.loops()]

    def may_hold(self, wanted: tuple[type[Node], ...]) -> bool:
        """Whether parsing this node could bring out a node of one of the types."""
        return not self.is_simple or any(kind.can_be_in_expression() for kind in wanted)

    @classmethod
    def can_be_in_expression(cls) -> bool:
        return True

    def parsed_where(self, name: str) -> Iterator[Node]:
        """Yield every node beneath, declarations too, parsing only text that mentions `name`."""
        stack = [self]
        while stack:
            node = stack.pop()
            if node.pending is None or node.pending.mentions(name):
                yield node
                stack += node.parts(True)[::-1]

    # Editing

    def edit(self, field: str, value: Any) -> None:
        """Change one field of this node."""
        self.expand()
        self.mark_edited()
        store(self, self.__dict__, field, value)

    def check_editable(self) -> None:
        for node in self.ancestors(include_self=True):
            if node.read_only:
                raise GenerationError(
                    f"{self.location or 'this code'}: this was read through an include path and "
                    "is never written, so it cannot be changed. To change a routine, first copy "
                    "it into the caller's module with KernelModuleInlineTrans."
                )

    def mark_edited(self) -> None:
        """Note that the statement holding this node no longer matches its text."""
        self.check_editable()
        is_hosted = False
        for node in self.ancestors(include_self=True):
            is_hosted = is_hosted or node.is_in_parent_text
            if node.holds_statements and node is not self and not is_hosted:
                break
            if node.source and not node.edited:
                store(node, node.__dict__, "edited", True)

    def mark_respelt(self) -> None:
        """Note that a symbol which this node names is being renamed."""
        self.mark_edited()
        store(self, self.__dict__, "edited", self.edited)  # So that indexes see it, on undo too.

    def _replace_children(self, nodes: tuple[Node, ...]) -> None:
        before = set(self.nodes)
        arriving = [node for node in nodes if node not in before]
        self._check_arrivals(nodes, arriving)
        if self.holds_statements:
            self.check_editable()
        else:
            self.mark_edited()
        last_steps = [node.prepare_for(self) for node in arriving]
        with transaction():
            for node in before.difference(nodes):
                node.leave()
            for node in arriving:
                store(node, node.__dict__, "_parent", self)
            store(self, self.__dict__, "_children", nodes)
            for step in last_steps:
                step()

    def _check_arrivals(self, nodes: tuple[Node, ...], arriving: list[Node]) -> None:
        for node in arriving:
            if not isinstance(node, Node) or not self.accepts(node):
                kinds = type(node).__name__, type(self).__name__
                raise GenerationError("{} cannot be a child of {}".format(*kinds))
            if node._parent is not None or node is self.root:
                raise _already_placed(node)
        if len(set(nodes)) != len(nodes):
            raise GenerationError("a node cannot stand twice among one node's children")

    def accepts(self, node: Node) -> bool:
        """Whether the node may be a child of this one."""
        return True

    def prepare_for(self, parent: Node) -> Callable[[], None]:
        """Check that every name keeps its meaning beneath `parent`; return the last step."""
        scope = parent.nearest_scope()
        bindings = scope.symbol_table.bindings_for(self) if scope else {}
        return lambda: self.substitute(bindings)

    def leave(self) -> None:
        """Become an orphan. Unparsed text is parsed first, while its names still resolve."""
        self.walk(Node, declarations=True)
        store(self, self.__dict__, "_parent", None)

    def addchild(self, child: Node, index: int | None = None) -> None:
        self.children.insert(len(self.nodes) if index is None else index, child)

    def pop_all_children(self) -> list[Node]:
        nodes = list(self.nodes)
        self.children = []
        return nodes

    def detach(self) -> Self:
        if self._parent:
            self._parent.children.remove(self)
        return self

    def replace_with(self, node: Node, keep_name_in_context: bool = True) -> None:
        """Put an orphan in this node's place."""
        self.replace_with_all([node])

    def replace_with_all(self, nodes: Iterable[Node]) -> None:
        """Put any number of orphans in this node's place. It may be one of them itself."""
        if self._parent is None:
            raise GenerationError("a node with no parent cannot be replaced")
        at = self.position
        self._parent.children[at : at + 1] = list(nodes)

    def symbols(self) -> Iterator[Any]:
        """The symbols that this node's own fields name."""
        return (value for value in self.fields().values() if isinstance(value, Named))

    def substitute(self, symbols: dict[Any, Any]) -> None:
        """Make everything beneath that names a key name its value instead."""
        for node in self.walk(Node, declarations=True) if symbols else ():
            for field, value in node.fields().items():
                if isinstance(value, Named) and value in symbols:
                    if symbols[value].name.lower() != value.name.lower():
                        node.mark_edited()
                    store(node, node.__dict__, field, symbols[value])

    # Derived facts

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remember a fact until something at or beneath this node is edited."""
        value: T = ABSENT if self._cache is None else self._cache.get(key, ABSENT)
        if value is not ABSENT:
            return value
        value = compute()
        if self._cache is None:
            self._cache = {}
        self._cache[key] = value
        return value

    def outlined(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Like `cached`, for a fact that no edit inside an inner routine can change."""
        if self._outline is None or key not in self._outline:
            value = compute()
            self._outline = {**(self._outline or {}), key: value}
        return cast(T, self._outline[key])

    @property
    def stamp(self) -> object:
        """A token that is replaced whenever the node is edited or moved."""
        return self.cached("stamp", object)

    @property
    def outline_stamp(self) -> object:
        """A token that is replaced whenever the file is edited, except inside its routines."""
        return self.root.outlined("stamp", object)

    def forget_own(self) -> None:
        """Drop this node's facts alone, while the reader is still filling it."""
        self._cache = self._outline = None

    def changed(self, key: str = "") -> None:
        """Drop the facts that rested on this node, or on one of its fields."""
        node: Node | None = self
        in_routine = False
        while node is not None:
            if node._cache is not None:
                node._cache = None
            if node._outline is not None and not in_routine:
                node._outline = None
            if node._index is not None:
                node._index.note(self, key == "_parent")
            in_routine = in_routine or (node.is_routine and (node is not self or key != "symbol"))
            node = node._parent

    def indexed_words(self) -> list[str]:
        """In lower case, the names that this node itself holds, as far as it has been parsed."""
        state = self.__dict__
        names = [value.name for name in self._defaults if isinstance(value := state[name], Named)]
        names += [PINNED] if self.source and self.source.is_pinned else []
        return [name.lower() for name in (*names, state.get("construct_name")) if name]

    def holding(self, word: str, parse: bool = True) -> list[Node]:
        """The nodes at or beneath this one that have a word among their `indexed_words`."""
        if self._index is None:
            self._index = NameIndex(self)
        return self._index.find(word, parse)

    # Copying and comparing

    def fields(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in self._defaults}

    def copy(self, symbols: dict[Any, Any] | None = None) -> Self:
        """A detached copy, with its own inner symbols and the same outer ones.

        `symbols` maps outer symbols to the ones that the copy should name instead.
        """
        originals = self.walk(Node, declarations=True)  # No recursion: expressions can be deep.
        clones = dict(symbols or {})
        for node in originals:
            clones[node] = object.__new__(type(node))
            node.clone_symbols(clones)
        for node in originals:
            state = clones[node].__dict__
            state.update(node.__dict__)
            for transient in ("_cache", "_outline", "_index", "read_only"):
                state.pop(transient, None)
            state["_parent"] = None if node is self else clones[node._parent]
            state["_children"] = tuple(clones[part] for part in node._children)
            for field, value in node.fields().items():
                if isinstance(value, Named):
                    state[field] = clones.get(value, value)
        for node in originals:
            node.finish_copy(clones)
            if symbols and any(symbols.get(old, old).name != old.name for old in node.symbols()):
                clones[node].mark_edited()
        return cast(Self, clones[self])

    def clone_symbols(self, clones: dict[Any, Any]) -> None:
        """Add clones of the symbols that this node declares."""

    def finish_copy(self, clones: dict[Any, Any]) -> None:
        """Complete this node's clone, once every node and symbol has one."""

    def canonical(
        self, spell: Callable[[Any], Hashable], ignore: Callable[[Node], bool] | None = None
    ) -> tuple[Hashable, ...]:
        """The subtree's structure as a flat key, with `spell` standing for each symbol."""
        words: list[Any] = []
        stack: list[Node] = [self]
        while stack:
            node = stack.pop()
            parts = [part for part in node.parts(True) if not (ignore and ignore(part))]
            stack += parts[::-1]
            words += [type(node).__name__, len(parts)]
            for value in node.compared(is_root=node is self):
                words.append(spell(value) if isinstance(value, Named) else value)
        return tuple(words)

    def compared(self, is_root: bool) -> list[Any]:
        """The values of the fields that bear on meaning."""
        return [self.__dict__[name] for name in self._compared]

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, Node) or type(self) is not type(other):
            return False
        return self.canonical(_lower_name) == other.canonical(_lower_name)

    __hash__ = object.__hash__

    # Showing

    @property
    def annotations(self) -> list[str]:
        """How it was written: "was_elseif", "was_single_stmt" or "was_where"."""
        return []

    def debug_string(self) -> str:
        """The node as Fortran."""
        return services.provider.text(self)

    def reference_accesses(self) -> Any:
        """What the node reads and writes, by variable."""
        return services.provider.accesses(self)

    def lower_to_language_level(self) -> Self:
        """Scripts ask for this. Every tree is already plain Fortran, even a PSy layer."""
        return self


def _already_placed(node: Node) -> GenerationError:
    return GenerationError(f"this {type(node).__name__} is already in a tree: detach or copy it")


def _lower_name(symbol: Named) -> str:
    return symbol.name.lower()
