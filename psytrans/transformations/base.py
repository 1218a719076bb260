"""What every transformation shares: options, refusals, all-or-nothing edits and the log."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import MISSING, dataclass, fields
from functools import cache, wraps
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints

from psytrans import psyir as ir
from psytrans.analysis.obstacles import Obstacle, ObstacleError, RefusalError
from psytrans.errors import GenerationError, PsytransError, SymbolError, did_you_mean
from psytrans.psyir.log import Step
from psytrans.transformations.log import as_logged, recording


class TransformationError(RefusalError):
    """A transformation refused, and the tree is as it was. `code` names the obstacle."""


class OptionError(PsytransError, TypeError, ValueError):
    """A mistake in a script. It is not a refusal, so that no script carries on past it."""


@dataclass(eq=False)
class Transformation:
    """A change to a tree that keeps the program's meaning.

    A subclass declares its options as dataclass fields, and writes `check` and `rewrite` with
    the targets as annotated parameters. An option may be given to the constructor, or to `apply`
    as a keyword or in an `options` dict. A subclass that overrides `apply` instead still gets
    the log and rollback.
    """

    #: The options that `apply` takes by position, after the targets.
    positional: ClassVar[tuple[str, ...]] = ()
    #: Options meant for others, which scripts pass to it in the same dict.
    foreign_options: ClassVar[tuple[str, ...]] = ()
    #: What a refusal says that the transformation cannot do.
    action: ClassVar[str] = "be applied here"

    def __init_subclass__(cls) -> None:
        if "apply" in vars(cls):
            cls.apply = _as_one_step(cls.apply)  # type: ignore[method-assign]

    @property
    def name(self) -> str:
        return type(self).__name__

    def check(self, *targets: Any) -> Iterable[Obstacle]:
        """Yield what stands in the way. Only the first that is not overruled is looked at."""
        return ()

    def rewrite(self, *targets: Any) -> Any:
        """Make the change, and return the nodes created. It may still raise ObstacleError."""

    def overrules(self, obstacle: Obstacle) -> bool:
        """Whether the user's options set an obstacle aside."""
        return False

    def require_whole_number(self, option: str, value: Any, minimum: int | None = 1) -> None:
        if type(value) is not int or (minimum is not None and value < minimum):
            wanted = "an integer" + (f" of at least {minimum}" if minimum is not None else "")
            raise OptionError(f"{self.name}: '{option}' must be {wanted}, not {value!r}")

    def validate(
        self, *arguments: Any, options: dict[str, Any] | None = None, **keywords: Any
    ) -> None:
        """Raise TransformationError if `apply` would. The tree is left as it is."""
        self._run(arguments, {**(options or {}), **keywords}, keep=False)

    def apply(self, *arguments: Any, options: dict[str, Any] | None = None, **keywords: Any) -> Any:
        """Transform the tree, or raise TransformationError and leave it as it was."""
        return self._run(arguments, {**(options or {}), **keywords}, keep=True)

    def _run(self, arguments: tuple[Any, ...], options: dict[str, Any], keep: bool) -> Any:
        wanted = _target_types(type(self).rewrite)
        targets = self._targets(arguments, options, wanted)
        configured = self._configured(options)
        with _step(configured, targets, configured._chosen_options(), keep) as step:
            for obstacle in configured._obstacles(targets, wanted):
                if not configured.overrules(obstacle):
                    raise ObstacleError(obstacle)
                step.overruled += {obstacle.code}.difference(step.overruled)
            created = configured.rewrite(*targets)
            step.created = as_logged(_nodes_in([created]))
        return created

    def _targets(
        self, arguments: tuple[Any, ...], options: dict[str, Any], wanted: dict[str, Any]
    ) -> list[Any]:
        """The targets. Whatever else was given by position goes into `options`."""
        count = len(wanted) or sum(not isinstance(argument, dict | None) for argument in arguments)
        targets, names = list(arguments[:count]), iter(self.positional)
        for extra in arguments[count:]:
            if isinstance(extra, dict):
                options.update(extra | options)
            elif extra is None:
                continue  # It stands for the dict of options.
            elif (name := next(names, None)) is not None:
                options[name] = extra
            else:
                raise OptionError(f"{self.name} takes {count} node(s), and then options by name")
        for name in list(wanted)[len(targets) :]:
            if name not in options:
                raise OptionError(f"{self.name} needs a node for '{name}'")
            targets.append(options.pop(name))
        for at, kind in enumerate(wanted.values()):
            if get_origin(kind) is list:
                targets[at] = _as_statements(targets[at])
        return targets

    def _configured(self, options: dict[str, Any]) -> Self:
        types = {field.name: field.type for field in fields(self)}
        options = {name.replace("-", "_"): value for name, value in options.items()}
        options = {n: v for n, v in options.items() if n in types or n not in self.foreign_options}
        for name, value in options.items():
            if name not in types:
                guess, known = did_you_mean(name, types), ", ".join(types) or "none"
                raise OptionError(
                    f"{self.name} has no option '{name}'.{guess} Its options: {known}."
                )
            if types[name] in (bool, "bool") and not isinstance(value, bool):
                raise OptionError(f"{self.name}: '{name}' must be True or False, not {value!r}")
        configured = copy(self)
        # An option is read more than once, which would drain a generator.
        vars(configured).update(
            {name: list(v) if isinstance(v, Iterator) else v for name, v in options.items()}
        )
        return configured

    def _chosen_options(self) -> dict[str, Any]:
        values = {field: getattr(self, field.name, MISSING) for field in fields(self)}
        return {field.name: value for field, value in values.items() if value != field.default}

    def _obstacles(self, targets: list[Any], wanted: dict[str, Any]) -> Iterator[Obstacle]:
        for target, kind in zip(targets, wanted.values(), strict=False):
            is_list = get_origin(kind) is list
            node_type = get_args(kind)[0] if is_list else kind
            for node in (target or [None]) if is_list else [target]:
                if not isinstance(node, node_type):
                    names = " or ".join(k.__name__ for k in get_args(node_type) or [node_type])
                    reason = f"it works on a {names}, but was given {type(node).__name__}"
                    place = node if isinstance(node, ir.Node) else None
                    raise ObstacleError(Obstacle("wrong-target", place, reason))
        yield from self.check(*targets)


@cache
def _target_types(rewrite: Callable[..., Any]) -> dict[str, Any]:
    hints = get_type_hints(rewrite)
    return {name: hint for name, hint in hints.items() if name not in ("return", "targets")}


def _as_statements(target: Any) -> list[Any]:
    """A region may be given as a list, a Schedule or one node."""
    is_one = isinstance(target, ir.Node) or not isinstance(target, Iterable)
    nodes = [target] if is_one else list(target)
    if len(nodes) == 1 and isinstance(nodes[0], ir.Schedule):
        return list(nodes[0].nodes)
    return nodes


def _briefly(target: Any, is_region: bool) -> Any:
    """The shortest way to give a list of nodes."""
    if not isinstance(target, list) or not target or not isinstance(target[0], ir.Node):
        return target
    body = target[0].parent
    if len(target) == 1:
        return target[0]
    is_whole = isinstance(body, ir.Schedule) and list(map(id, body.nodes)) == list(map(id, target))
    return body if is_whole and is_region else target


def _nodes_in(values: Iterable[Any]) -> list[ir.Node]:
    listed = (v if isinstance(v, Iterable) and not isinstance(v, ir.Node) else [v] for v in values)
    return [node for nodes in listed for node in nodes if isinstance(node, ir.Node)]


@contextmanager
def _step(
    transformation: Transformation, targets: Iterable[Any], options: dict[str, Any], keep: bool
) -> Iterator[Step]:
    """Run a transformation's work as one logged step that either completes or is undone."""
    nodes = _nodes_in(targets)
    subject = nodes[0] if nodes else None
    step = Step(transformation.name)
    if keep:
        step.arguments = [as_logged(_briefly(t, is_region=not at)) for at, t in enumerate(targets)]
        step.options = as_logged(options)
        is_patched = any(map(callable, vars(transformation).values()))
        step.is_builtin = type(transformation).__module__.startswith("psytrans.") and not is_patched
    headline = f"{transformation.name} cannot {transformation.action}"
    try:
        with (
            recording(step, None if subject is None else subject.root, keep),
            ir.transaction(keep=keep),
        ):
            try:
                for node in nodes:
                    _require_editable(node)
                yield step
            # The message is worded here, before the edits that it may quote are undone.
            except ObstacleError as error:
                obstacle = error.obstacle
                raise TransformationError(obstacle.explain(headline, subject), obstacle) from None
            except (GenerationError, SymbolError) as error:
                obstacle = Obstacle("invalid-edit", None, str(error))
                raise TransformationError(obstacle.explain(headline, subject), obstacle) from error
    except TransformationError as refusal:
        step.outcome, step.refusal = "refused", refusal.code
        raise


def _require_editable(node: ir.Node) -> None:
    if any(ancestor.read_only for ancestor in node.ancestors(include_self=True)):
        reason = "this code was read through an include path, so a change to it would be lost"
        advice = "apply KernelModuleInlineTrans to the call first, and transform the copy"
        raise ObstacleError(Obstacle("read-only", node, reason, advice))


def _as_one_step(apply: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(apply)
    def logged(self: Transformation, *arguments: Any, **keywords: Any) -> Any:
        targets = [each for each in arguments if not isinstance(each, dict | None)]
        given = [each for each in (*arguments, keywords.get("options")) if isinstance(each, dict)]
        options = {name: value for each in (*given, keywords) for name, value in each.items()}
        options.pop("options", None)
        with _step(self, targets, options, keep=True):
            return apply(self, *arguments, **keywords)

    return logged
