"""The CMake package, and psytransfc as CMake's compiler, under Make and Ninja."""

import re

import pytest
from build_sources import LIBRARY, ONE, USER

ANSWER = " 0.0000 0.2500 0.5000 0.2500 0.0000\n"
HEAD = "cmake_minimum_required(VERSION 3.21)\nproject(p Fortran)\n"
PACKAGE = f"{HEAD}find_package(Psytrans REQUIRED)\n"
generators = pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])


def configure(site, generator, flags="", status=0):
    package = '-DPsytrans_DIR="$(psytrans cmake)" --no-warn-unused-cli'
    return site(f"cmake -S . -B 'my build' -G '{generator}' {package} {flags}", status)


def build(site, flags=""):
    """The stems of the files that were transformed, and of those that were compiled."""
    printed = site(f"cmake --build 'my build' {flags}")
    steps = ("Transforming", "Building Fortran object")
    return [set(re.findall(rf"{step} (?:\S*/)?(\w+)\.\S+$", printed, re.M)) for step in steps]


@generators
def test_only_what_depends_on_a_change_is_made_again(site, generator):
    site.copy_example()
    configure(site, generator)
    everything = {"main", "heat", "report", "stencils"}
    assert build(site) == [everything, everything]
    assert site("'my build/model'") == ANSWER
    assert "GOMP_parallel" in site("nm 'my build/model'")
    assert build(site) == [set(), set()]
    configure(site, generator)
    assert build(site) == [set(), set()]

    site.edit("src/stencils.f90", "0.25d0", "0.125d0")
    transformed, compiled = build(site)
    assert {"stencils", "heat"} <= transformed & compiled
    assert "report" not in transformed | compiled
    assert site("'my build/model'") == " 0.0000 0.1250 0.7500 0.1250 0.0000\n"

    site.edit("inline.py")
    assert build(site) == [everything, set() if generator == "Ninja" else everything]
    assert build(site) == [set(), set()]


@generators
def test_the_runtime_is_linked_for_opencl(site, generator):
    site.copy_example()
    configure(site, generator, "-DSCHEDULE=opencl")
    build(site)
    printed = site("'my build/model'", PSYTRANS_OFFLOAD="always", PSYTRANS_PROFILE="1")
    assert ANSWER in printed
    assert "advance_new_kernel" in printed


@generators
def test_each_source_is_read_under_its_own_flags(site, generator):
    site.write("lib/library.F90", LIBRARY)
    site.write("lib/unused.F90", LIBRARY)
    site.write(
        "lib/CMakeLists.txt",
        """
        add_library(library library.F90)
        target_compile_definitions(library PRIVATE "$<$<COMPILE_LANGUAGE:Fortran>:LARGE>")
        target_include_directories(library INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
        """,
    )
    site.write("user.f90", USER)
    calls = "psytrans_transform(p SCRIPT inline.py)\ntarget_link_libraries(p library)\n"
    site.write(
        "CMakeLists.txt", f"{PACKAGE}add_executable(p user.f90)\n{calls}add_subdirectory(lib)"
    )
    configure(site, generator)
    build(site)
    assert site("'my build/p'") == "100\n"
    assert " = 100" in site("cat 'my build'/psytrans/p.dir/user.f90.f90")
    site.edit("lib/CMakeLists.txt", ":LARGE", ":SMALL")
    build(site)
    assert site("'my build/p'") == "5\n"


@generators
def test_properties_of_sources_are_kept(site, generator):
    for number, folder in enumerate("ab", 3):
        site.write(f"{folder}/n.inc", f"integer, parameter :: n = {number}\n")
        body = "include 'n.inc'\nk = 1\nprint '(i0)', k*(n + M)"
        site.write(f"{folder}/s.F", f"subroutine {folder}\n{body}\nend\n")
    site.write("c.f90", "subroutine c\nk = 1\nprint '(i0)', k\nend\n")
    site.write("main.in", "call a\ncall b\ncall c\nk = 1\nprint '(i0)', k\nend\n")
    site.write(
        "CMakeLists.txt",
        PACKAGE + "add_executable(p a/s.F b/s.F c.f90 main.f90)\n"
        "add_custom_command(OUTPUT main.f90 COMMAND cp ${CMAKE_SOURCE_DIR}/main.in main.f90)\n"
        'psytrans_transform(p SCRIPT two.py OPTIONS --script-kwargs "value: 3" EXCLUDE c.f90)\n'
        "set_source_files_properties(a/s.F b/s.F PROPERTIES Fortran_FORMAT FREE)\n"
        "set_source_files_properties(a/s.F PROPERTIES COMPILE_DEFINITIONS M=10)\n"
        "set_source_files_properties(b/s.F PROPERTIES COMPILE_FLAGS -DM=20)\n",
    )
    configure(site, generator)
    build(site)
    assert site("'my build/p'") == "39\n72\n1\n3\n"
    site.edit("a/n.inc", "3", "5")
    assert build(site)[0] == {"s"}
    assert site("'my build/p'").startswith("45\n72\n")


@generators
def test_include_files_may_be_listed_generated_and_found_by_a_relative_flag(site, generator):
    site.write("p.F90", f'#include "n.h"\n#include "m.h"\n{ONE}'.replace(", k", ", k*(N + M)"))
    site.edit("p.F90", "k = 1", "include 'part.f90'\nk = 1")
    site.write("part.f90", "k = 0\n")
    site.write("n.in", "#define N 3\n")
    site.write("my headers/m.h", "#define M 4\n")
    site.write(
        "CMakeLists.txt",
        PACKAGE + "add_executable(p p.F90 part.f90 z/n.h)\n"
        "set_source_files_properties(part.f90 PROPERTIES HEADER_FILE_ONLY ON)\n"
        "add_custom_command(OUTPUT z/n.h COMMAND sleep 1 COMMAND mkdir -p z\n"
        "  COMMAND cp ${CMAKE_SOURCE_DIR}/n.in z/n.h)\n"
        'target_compile_options(p PRIVATE -Iz "-I../my headers")\n'
        "psytrans_transform(p SCRIPT two.py)\n",
    )
    configure(site, generator)
    assert build(site, "-j2") == [{"p"}, {"p"}]
    assert site("'my build/p'") == "14\n"


def test_a_file_that_the_script_skips_keeps_its_macros_and_its_lines(site):
    site.write("p.F90", f"#define N 3\n{ONE}".replace(", k", ", k*N"))
    site.edit("two.py", "def trans", "FILES_TO_SKIP = ['p.F90']\ndef trans")
    calls = "add_executable(p p.F90)\npsytrans_transform(p SCRIPT two.py)"
    site.write("CMakeLists.txt", PACKAGE + calls)
    configure(site, "Ninja")
    build(site)
    assert site("'my build/p'") == "3\n"
    site.edit("p.F90", "k = 1", "k = )")
    assert f"\n{site.folder}/p.F90:4:" in site("cmake --build 'my build'", 1)


def test_each_configuration_has_its_own_results(site):
    site.write("p.F90", ONE.replace("k = 1", "k = VALUE"))
    values = 'target_compile_definitions(p PRIVATE "VALUE=$<IF:$<CONFIG:Debug>,1,5>")'
    calls = f"add_executable(p p.F90)\n{values}\npsytrans_transform(p SCRIPT two.py)"
    site.write("CMakeLists.txt", PACKAGE + calls)
    configure(site, "Ninja Multi-Config")
    build(site, "--config Debug")
    build(site, "--config Release")
    assert site("'my build/Debug/p'; 'my build/Release/p'") == "2\n5\n"


def test_errors_name_the_users_line_and_changed_meanings_are_refused(site):
    site.write("p.f90", "implicit none\ninteger :: k\nk = 1\nk = undeclared\nend\n")
    calls = "add_executable(p p.f90)\npsytrans_transform(p SCRIPT two.py)"
    site.write("CMakeLists.txt", PACKAGE + calls)
    configure(site, "Ninja")
    assert f"\n{site.folder}/p.f90:4:" in site("cmake --build 'my build'", 1)
    configure(site, "Ninja", "-DCMAKE_Fortran_FLAGS=-fno-automatic")
    assert "compiled with -fno-automatic" in site("cmake --build 'my build'", 1)


@generators
def test_a_flag_that_cmake_hides_stops_the_build(site, generator):
    site.write("p.f", f"C\n{'      k = 1':72}+ 4\n      print '(i0)', k\n      end\n")
    flag = "add_definitions(-DA=1 -ffixed-line-length-132)\n"
    calls = "add_library(p SHARED p.f)\npsytrans_transform(p SCRIPT two.py)"
    site.write("CMakeLists.txt", PACKAGE + flag + calls)
    configure(site, generator)
    assert "disclose -ffixed-line-length-132," in site("! cmake --build 'my build'")
    site.edit("CMakeLists.txt", "add_definitions", "add_compile_options")
    assert build(site) == [{"p"}, {"p"}]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("psytrans_transform(p EXCLUDE q.f90)", "q.f90 is not a Fortran source of p"),
        ("psytrans_transform(p --openmp)", "unexpected arguments: --openmp"),
        ("psytrans_transform(p)\npsytrans_transform(p)", "transformed already"),
        ('target_sources(p PRIVATE "$<1:q.f90>")\npsytrans_transform(p)', "generator expression"),
    ],
)
def test_mistakes_stop_the_configuration(site, call, message):
    site.write("p.f90", ONE)
    site.write("CMakeLists.txt", f"{PACKAGE}add_executable(p p.f90)\n{call}")
    assert message in configure(site, "Ninja", status=1)


@generators
def test_psytransfc_passes_the_probes_and_leaves_no_stale_copy(site, generator, monkeypatch):
    """The script would fail on the probes, from whose folders it cannot even be found."""
    site.write("lib/library.F90", LIBRARY)
    site.write("user.f90", USER)
    site.write("one.F90", ONE)
    site.write(
        "CMakeLists.txt",
        HEAD + "find_package(OpenMP REQUIRED)\nadd_library(library lib/library.F90)\n"
        "target_compile_definitions(library PRIVATE LARGE)\n"
        "add_executable(p user.f90)\ntarget_link_libraries(p library)\nadd_executable(one one.F90)",
    )
    monkeypatch.setenv("PSYTRANS_OPTS", "-s ../inline.py")
    printed = configure(site, generator, "-DCMAKE_Fortran_COMPILER=psytransfc")
    assert "identification is GNU" in printed
    assert "ABI info - done" in printed
    build(site)
    assert site("'my build/p'") == "100\n"
    assert "__library_MOD_value" not in site("nm 'my build/p'")
    assert build(site) == [set(), set()]

    site.edit("lib/library.F90", "100", "200")
    assert build(site)[1] == {"library", "user"}
    assert site("'my build/p'") == "200\n"

    monkeypatch.setenv("PSYTRANS_OPTS", "-s ../two.py")
    for excluded, printed in [("", "2\n"), ("one.F90", "1\n")]:
        monkeypatch.setenv("PSYTRANSFC_EXCLUDE_FILES", excluded)
        site.edit("one.F90", "end", "end ")
        build(site)
        assert site("'my build/one'") == printed
