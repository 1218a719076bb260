"""Settings. Each is a field of `Config` and an entry in psytrans.cfg, which holds its default."""

import configparser
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal, NewType, get_args, get_origin

from psytrans.errors import PsytransError, did_you_mean

DEFAULTS_FILE = Path(__file__).with_name("psytrans.cfg")
SECTION = "psytrans"
#: What PSyclone's own file may hold, and means nothing here.
_FOREIGN_SECTIONS = ("lfric", "dynamo0.3", "nemo")
_FOREIGN_SETTINGS = (
    *("api", "default_api", "psyir_root_name", "valid_psy_data_prefixes", "ocl_devices_per_node"),
    *("ignore_modules", "fortran_standard", "reprod_pad_size", "debug_mode", "access_mapping"),
    *("backend_checks_enabled", "backend_indentation_disabled"),
)
#: Text of any number of lines, which its user takes apart.
Lines = NewType("Lines", str)


@dataclass(frozen=True)
class Config:
    """The value of every setting. A field's type says how its text is read."""

    include_dirs: tuple[Path, ...]
    ignore_files: tuple[str, ...]
    fixed_line_length: Annotated[int, range(72, 10_001)]
    device: str
    device_kind: Literal["cpu", "gpu"]
    fuse: bool
    reproducible: bool
    reproducible_reductions: bool
    distributed_memory: bool
    grid_properties: Lines
    iteration_spaces: Lines

    #: These are no settings: the user's file, and the names of the settings that are as it says.
    file: Path | None = field(default=None, compare=False)
    from_file: frozenset[str] = field(default=frozenset(), compare=False)

    def error(self, setting: str, reason: str) -> "ConfigError":
        """For a bad value that only the code which uses it can find."""
        return ConfigError(f"{self.file}: {reason}" if setting in self.from_file else reason)


class ConfigError(PsytransError):
    """A configuration file that cannot be read, an unknown setting or a bad value."""


#: The type of each.
SETTINGS = {each.name: each.type for each in fields(Config) if each.compare}
_current: ContextVar[Config | None] = ContextVar("config", default=None)


def load_config(
    path: str | os.PathLike[str] | None = None, overrides: Mapping[str, object] | None = None
) -> Config:
    """The defaults, changed by the user's file, then by PSYTRANS_DEVICE, then by `overrides`.

    The file is the one given, or else PSYTRANS_CONFIG or PSYCLONE_CONFIG. An override is a value or
    its text. One that is None is passed over.
    """
    chosen = path or os.environ.get("PSYTRANS_CONFIG") or os.environ.get("PSYCLONE_CONFIG")
    file = Path(chosen) if chosen else None
    own = _settings(_entries(file), file) if file else {}
    settings = _settings(_entries(DEFAULTS_FILE), DEFAULTS_FILE) | own
    settings["device"] = os.environ.get("PSYTRANS_DEVICE") or settings["device"]
    given = _settings({key: _text(v) for key, v in (overrides or {}).items() if v is not None})
    return Config(**settings | given, file=file, from_file=frozenset(own.keys() - given))


def current_config() -> Config:
    """The settings of the command that is running; outside one, those that `load_config` finds."""
    return _current.get() or load_config()


@contextmanager
def using_config(config: Config) -> Iterator[None]:
    """Within the block, `current_config` gives these settings."""
    token = _current.set(config)
    try:
        yield
    finally:
        _current.reset(token)


def _entries(file: Path) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_string(file.read_text("utf-8-sig", "surrogateescape"), str(file))
    except OSError as error:
        raise ConfigError(f"{file}: cannot be read: {error.strerror}") from None
    except configparser.MissingSectionHeaderError as error:
        raise ConfigError(f"{file}:{error.lineno}: [{SECTION}] must come first") from None
    except configparser.ParsingError as error:
        line, text = error.errors[0]
        raise ConfigError(f"{file}:{line}: expected 'name = value', not {text}") from None
    except configparser.DuplicateSectionError as error:
        raise ConfigError(f"{file}:{error.lineno}: [{error.section}] already exists") from None
    except configparser.DuplicateOptionError as error:
        raise ConfigError(f"{file}:{error.lineno}: '{error.option}' already exists") from None
    entries = dict(parser.defaults())
    for section in parser.sections():
        name = section.strip().lower()
        if name in (SECTION, "gocean", "gocean1.0"):
            # Each section repeats [DEFAULT], which must not undo an earlier section's value.
            own = parser[section].items()
            entries |= {key: text for key, text in own if text != parser.defaults().get(key)}
        elif name not in _FOREIGN_SECTIONS:
            raise ConfigError(f"{file}: unknown section [{section}]; settings go in [{SECTION}]")
    return entries


def _text(value: object) -> str:
    return "\n".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _settings(entries: Mapping[str, str], file: Path | None = None) -> dict[str, Any]:
    place, folder = (f"{file}: ", file.parent) if file else ("", Path())
    settings = {}
    for key, text in entries.items():
        name = key.lower().replace("-", "_")
        if name in _FOREIGN_SETTINGS:
            continue
        if name not in SETTINGS:
            hint = did_you_mean(name, SETTINGS) or f" The settings are {', '.join(SETTINGS)}."
            raise ConfigError(f"{place}unknown setting '{key}'.{hint}")
        try:
            settings[name] = _value(text, SETTINGS[name], folder)
        except ValueError as expected:
            raise ConfigError(f"{place}'{key}' must be {expected}, not {text!r}") from None
    return settings


def _value(text: str, kind: Any, folder: Path) -> Any:
    """Text as a value of a field's type. A ValueError says what was expected instead."""
    origin, details = get_origin(kind), get_args(kind)
    if origin is tuple:
        items = (item for item in re.split(r"[,\n]", text) if _bare(item))
        return tuple(_value(item, details[0], folder) for item in items)
    text = _bare(text)
    if kind is Lines:
        return text
    if "\n" in text:
        raise ValueError("on one line (an indented line continues the one before it)")
    if origin is Annotated:
        allowed = details[1]
        if not (text.isdecimal() and int(text) in allowed):
            raise ValueError(f"a whole number from {allowed[0]} to {allowed[-1]}")
        return int(text)
    if origin is Literal:
        if text.lower() not in details:
            raise ValueError(" or ".join(details))
        return text.lower()
    if kind is bool:
        if text.lower() not in configparser.ConfigParser.BOOLEAN_STATES:
            raise ValueError("true or false")
        return configparser.ConfigParser.BOOLEAN_STATES[text.lower()]
    return folder / os.path.expanduser(text) if kind is Path else text


def _bare(text: str) -> str:
    return text.strip().strip("'\"")
