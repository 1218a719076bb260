"""The OpenCL devices of this machine."""

import os
from contextlib import suppress
from importlib import metadata
from typing import Any

import pyopencl as cl

from psytrans.errors import PsytransError

NO_DRIVER = (
    "no OpenCL device was found. Install a driver: for the CPU, `apt-get install pocl-opencl-icd` "
    "on Debian or Ubuntu, `conda install -c conda-forge pocl-cpu`, or psytrans's extra [cpu] with "
    "pip; for a GPU, its maker's driver"
)


class DeviceError(PsytransError):
    """A device that is missing, or that cannot do what is asked."""


def _offer_pips_driver() -> None:
    """Name the driver of the [cpu] extra to the loader, unless the user has named drivers to it.

    The wheel's own ICD file holds the path of the machine that built it.
    """
    if "OCL_ICD_VENDORS" in os.environ or "OCL_ICD_FILENAMES" in os.environ:
        return
    for package in metadata.distributions(name="intel-opencl-rt"):
        for file in package.files or ():
            if file.name == "libintelocl.so":
                os.environ.setdefault("OCL_ICD_FILENAMES", os.path.normpath(file.locate()))


def _is_usable(folder: str) -> bool:
    with suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    return os.path.isdir(folder) and os.access(folder, os.W_OK)


def _choose_cache() -> None:
    """Drivers keep the kernels that they build. Each reads its variable when it starts."""
    if folder := os.environ.get("PSYTRANS_CACHE_DIR"):
        if not _is_usable(folder):
            raise DeviceError(f"{folder}: cannot be written; set PSYTRANS_CACHE_DIR to another")
        # Its own cache is in the home folder, which a cluster's nodes may be unable to write.
        cl._PYOPENCL_NO_CACHE = True
        for variable in ("POCL_CACHE_DIR", "CUDA_CACHE_PATH", "NEO_CACHE_DIR"):
            os.environ[variable] = folder


def all_devices() -> list[Any]:
    """Every device, in the order that `psytrans devices` numbers them."""
    _offer_pips_driver()
    _choose_cache()
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        raise DeviceError(NO_DRIVER) from None
    devices = [device for platform in platforms for device in platform.get_devices()]
    if not devices:
        raise DeviceError(NO_DRIVER)
    return devices


def kind_of(device: Any) -> str:
    return "cpu" if device.type & cl.device_type.CPU else "gpu"


def describe(device: Any) -> str:
    doubles = "fp64" if device.double_fp_config else "no fp64"
    return (
        f"{device.name.strip()} ({kind_of(device)}, {device.max_compute_units} compute units, "
        f"{device.global_mem_size / 2**30:.1f} GiB, {doubles}; {device.platform.name.strip()})"
    )


def choose_device(wanted: str) -> Any:
    """The device with this number, kind or part of a name; with "", a GPU if there is one."""
    devices, key = all_devices(), wanted.strip().lower()
    if not key:
        return max(
            devices, key=lambda device: (bool(device.double_fp_config), kind_of(device) == "gpu")
        )
    for number, device in enumerate(devices):
        name = f"{device.name} {device.platform.name}".lower()
        is_word = key.isdecimal() or key in ("cpu", "gpu")
        if key in (str(number), kind_of(device)) or (not is_word and key in name):
            return device
    listing = "".join(f"\n  {number}: {describe(device)}" for number, device in enumerate(devices))
    raise DeviceError(f"no OpenCL device matches '{wanted}'. There are:{listing}")
