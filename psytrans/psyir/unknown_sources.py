"""Modules and include files that could declare names, though their declarations are not known."""

from __future__ import annotations

from typing import Any, Self

#: Modules and headers that compilers and libraries supply, and how all their names begin.
_STANDARD_SOURCES = {
    **dict.fromkeys(("mpi", "mpi_f08", "mpif.h"), ("mpi_", "pmpi_", "mpix_", "ompi_", "mpich")),
    **dict.fromkeys(("omp_lib", "omp_lib_kinds", "omp_lib.h"), ("omp_", "openmp_", "kmp_")),
    **dict.fromkeys(("openacc", "openacc_lib.h"), ("acc_", "openacc_")),
    **dict.fromkeys(("ieee_arithmetic", "ieee_exceptions", "ieee_features"), ("ieee_",)),
    **dict.fromkeys(("netcdf", "pnetcdf"), ("nf90_", "nf_", "nf90mpi_", "nfmpi_")),
}


def is_standard_source(name: str) -> bool:
    """Whether a module or header is known to declare only names with its own prefix."""
    return name.lower() in _STANDARD_SOURCES


class VaryingModule(str):
    """The name of a module that is defined once in each of several #if branches."""

    versions: list[Any]

    def __new__(cls, name: str, versions: list[Any]) -> Self:
        module = super().__new__(cls, name)
        module.versions = versions
        return module


class MacroText(str):
    """The place of a statement among the declarations that macros keep from being understood."""


def may_declare(source: str, key: str) -> bool:
    """Whether an unknown source could declare a lower-case name."""
    if isinstance(source, VaryingModule):
        tables = (version.symbol_table for version in source.versions)
        return any(table.exported(key) or table.may_export_unseen(key) for table in tables)
    return key.startswith(_STANDARD_SOURCES.get(source.lower(), ""))


def advice(sources: list[str], varies: bool) -> str:
    """How to make known a name that these may declare, or that `varies` between #if branches."""
    missing = [source for source in sources if type(source) is str]
    steps = []
    if missing or not (sources or varies):
        holder = " or ".join(f"'{name}'" for name in dict.fromkeys(missing)) or "it"
        steps.append(f"give the folder that holds {holder} with -I")
    if varies or any(isinstance(source, VaryingModule) for source in sources):
        steps.append("settle the #if groups that it depends on with -D or -U")
    if any(isinstance(source, MacroText) for source in sources):
        steps.append("expand the macros with --preprocess")
    return ", or ".join(steps)
