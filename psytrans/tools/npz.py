"""Named arrays in a .npz file. The components of a structure have names such as "grid%dx"."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from psytrans.errors import PsytransError


def read_npz(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path), np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except OSError as error:
        raise PsytransError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise PsytransError(f"{path}: this is not a .npz file of plain arrays: {error}") from None


def nested(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Names such as "grid%dx" become the components of structures."""
    arguments: dict[str, Any] = {}
    for name, value in inputs.items():
        *outer, last = name.lower().split("%")
        holder = arguments
        for part in outer:
            holder = holder.setdefault(part, {}) if isinstance(holder, dict) else holder
        if not isinstance(holder, dict) or last in holder:
            raise PsytransError(f"the inputs give '{name}' more than one value")
        holder[last] = value
    return arguments


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The reverse of `nested`, without the values that are None."""
    for name, value in values.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}%")
        elif value is not None:
            yield prefix + name, value
