"""Where a field keeps its data and its grid's, and which points a kernel visits."""

import re
from typing import NamedTuple

from psytrans.config import Config
from psytrans.errors import SourceError
from psytrans.fortran import parse_expression

OFFSETS = ("go_offset_ne", "go_offset_sw", "go_offset_se", "go_offset_nw", "go_offset_any")
POINT_TYPES = ("go_cu", "go_cv", "go_ct", "go_cf", "go_every")
SPACES = ("go_internal_pts", "go_all_pts", "go_external_pts")
#: Where a configured space's {start} is: dl_esm_inf's first point inside the boundary.
_START = "2"


class Property(NamedTuple):
    """Something that is reached through a field. `{0}` in the template stands for the field."""

    template: str
    is_array: bool = False
    category: str = "integer"

    def of(self, field: str) -> str:
        return self.template.replace("{0}", field)


class Region(NamedTuple):
    """The bounds of a nest, as Fortran."""

    outer_start: str
    outer_stop: str
    inner_start: str
    inner_stop: str


def _standard_properties() -> dict[str, Property]:
    arrays = {f"{name}_{at}": f"{name}_{at}" for name in ("area", "dx", "dy") for at in "tuv"}
    arrays |= {"lat_u": "gphiu", "lat_v": "gphiv"}
    found = {name: Property(f"{{0}}%grid%{part}", True, "real") for name, part in arrays.items()}
    found["data"] = Property("{0}%data", True, "real")
    found["mask_t"] = Property("{0}%grid%tmask", True)
    for axis, loop in (("x", "inner"), ("y", "outer")):
        found[f"d{axis}_const"] = Property(f"{{0}}%grid%d{axis}", False, "real")
        found[f"n{axis}"] = Property(f"{{0}}%grid%n{axis}")
        for side, extreme in (("start", "min"), ("stop", "max")):
            interior = Property(f"{{0}}%grid%subdomain%internal%{axis}{side}")
            found[f"{axis}_{extreme}_index"] = interior
            for part in ("internal", "whole"):
                found[f"{part}_{loop}_{side}"] = Property(f"{{0}}%{part}%{axis}{side}")
        found[f"{axis}stop"] = found[f"{axis}_max_index"]
    return {f"go_grid_{name}": each for name, each in found.items()}


class Grid:
    """dl_esm_inf's layout, with what the configuration changes and adds."""

    def __init__(self, config: Config) -> None:
        entries = re.split(r"\n|,(?![^(]*\))", config.grid_properties)
        self.properties = _standard_properties() | dict(
            _property(entry.strip(), config) for entry in entries if entry.strip()
        )
        lines = (line.strip(" \t,") for line in config.iteration_spaces.splitlines())
        #: By offset, point type and name.
        self.spaces = dict(_space(line, config) for line in lines if line)

    def data(self, field: str) -> str:
        return self.properties["go_grid_data"].of(field)

    @property
    def data_components(self) -> tuple[str, ...]:
        """The names that lead from a field to its array; none unless they are plain components."""
        path = self.data("").lower().replace(" ", "")
        return tuple(path.split("%")[1:]) if re.fullmatch(r"(%\w+)+", path) else ()

    def region(self, field: str, part: str) -> Region:
        """A field's "internal" or "whole" points."""
        return Region(*(self.properties[f"go_grid_{part}_{b}"].of(field) for b in Region._fields))

    def storage(self, field: str) -> Region:
        """Every element of a field's array."""
        return Region("1", f"size({self.data(field)}, 2)", "1", f"size({self.data(field)}, 1)")

    def configured(self, key: tuple[str, str, str], field: str) -> Region:
        stops = [self.properties[f"go_grid_{axis}stop"].of(field) for axis in "yyxx"]
        return Region(*map(_filled, self.spaces[key], stops))


def _filled(bound: str, stop: str) -> str:
    return bound.replace("{start}", _START).replace("{stop}", stop)


def _property(entry: str, config: Config) -> tuple[str, Property]:
    match [part.strip() for part in entry.replace("%%", "%").split(":")]:
        case [name, template, shape, category] if (
            shape.lower() in ("scalar", "array")
            and category.lower() in ("integer", "real")
            and _is_expression(template.replace("{0}", "field"))
        ):
            return name.lower(), Property(template, shape.lower() == "array", category.lower())
    form = "name: Fortran in terms of {0}: scalar or array: integer or real"
    reason = f"each of the 'grid-properties' must be '{form}', not {entry!r}"
    raise config.error("grid_properties", reason)


def _space(entry: str, config: Config) -> tuple[tuple[str, str, str], Region]:
    match [part.strip() for part in entry.replace("%%", "%").lower().split(":")]:
        case [offset, points, name, *bounds] if (
            offset in OFFSETS
            and points in POINT_TYPES
            and len(bounds) == len(Region._fields)
            and all(_is_expression(_filled(bound, "n")) for bound in bounds)
        ):
            return (offset, points, name), Region(*bounds)
    form = "offset:point type:name:outer start:outer stop:inner start:inner stop"
    raise config.error(
        "iteration_spaces",
        f"each of the 'iteration-spaces' must be '{form}', with bounds in terms of {{start}} and "
        f"{{stop}}, not {entry!r}",
    )


def _is_expression(text: str) -> bool:
    try:
        parse_expression(text)
    except SourceError:
        return False
    return not re.search(r"[{};!&]", text)
