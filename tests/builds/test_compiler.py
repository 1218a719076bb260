"""psytransfc, with the real compilers."""

from textwrap import dedent, indent

import pytest
from build_sources import LIBRARY, ONE, USER

CHOICE = """
    program p
      integer :: k = 0
    #if {condition}
      k = 1
    #endif
      print '(i0)', k
    end program
    """


def plain_library(body):
    return f"module library\ncontains\npure integer function value()\n{body}\nend function\nend\n"


@pytest.mark.parametrize("compiler", ["gfortran", "flang-new-19", "mpif90"])
@pytest.mark.parametrize("name", ["p.f90", "p.F90"])
def test_the_object_has_its_usual_name(site, compiler, name):
    site.write(f"my src/{name}", ONE)
    line = f"psytransfc -c 'my src/{name}' && psytransfc p.o && ./a.out"
    assert site(line, PSYTRANS_COMPILER=compiler) == "2\n"
    assert (site.folder / "my src" / name).read_text() == ONE


def test_the_variables_are_quoted_as_in_a_shell(site):
    site.write("p.f90", ONE)
    site.write("my scripts/two.py", site.TWO)
    options = "-s 'my scripts/two.py' --script-kwargs \"value: 7\""
    line = "psytransfc p.f90 -o p && ./p"
    assert site(line, PSYTRANS_OPTS=options, PSYTRANS_COMPILER="env 'A=b c' gfortran") == "7\n"


def test_flags_that_come_with_the_compiler_count(site):
    site.write("q.f90", "integer :: k\n#undef n\nk = N\nn = 5\nprint '(2i0)', k, n\nend\n")
    compiler = "gfortran -x f95-cpp-input -DN=1 -Dn=k"
    assert site("psytransfc q.f90 && ./a.out", PSYTRANS_COMPILER=compiler) == "25\n"
    site.write("p.f90", ONE)
    printed = site("psytransfc p.f90", 1, PSYTRANS_COMPILER="gfortran -fno-automatic")
    assert "compiled with -fno-automatic" in printed


def test_psyclones_variables_serve(site, monkeypatch):
    site.write("a.f90", ONE)
    site.write("src/b.f90", ONE)
    monkeypatch.delenv("PSYTRANS_COMPILER")
    monkeypatch.delenv("PSYTRANS_OPTS")
    printed = site(
        "for f in a.f90 src/b.f90; do psytransfc $f && ./a.out; done",
        PSYCLONE_COMPILER="gfortran",
        PSYCLONE_OPTS="-l output -s two.py",
        PSYCLONEFC_EXCLUDE_FILES="x.f90, b.f90",
    )
    assert printed == "2\n1\n"


@pytest.mark.parametrize(
    ("variables", "status", "message"),
    [
        ({"PSYTRANS_COMPILER": ""}, 2, "set PSYTRANS_COMPILER"),
        ({"PSYTRANS_COMPILER": "no-such-compiler"}, 127, "cannot run 'no-such-compiler'"),
        ({"PSYTRANS_COMPILER": "psytransfc"}, 2, "in its turn"),
        ({"PSYTRANS_COMPILER": "sh -c 'exit 42'"}, 42, ""),
        ({"PSYTRANS_COMPILER": "sh -c 'kill $$'"}, 143, ""),
        ({"PSYTRANS_OPTS": "-s 'two.py"}, 1, "PSYTRANS_OPTS: cannot be split"),
        ({"PSYTRANS_OPTS": "-o out.f90"}, 2, "PSYTRANS_OPTS: -o cannot be given"),
        ({"PSYTRANS_OPTS": "--routine x"}, 2, "--routine needs"),
        ({"PSYTRANS_OPTS": "-s gone.py"}, 1, "gone.py: cannot be read"),
    ],
)
@pytest.mark.parametrize("name", ["p.f90", "p.F90"])
def test_a_failure_gives_its_status(site, name, variables, status, message):
    site.write(name, ONE)
    assert message in site(f"psytransfc -c {name}", status, **variables)
    assert not (site.folder / "p.o").exists()


@pytest.mark.parametrize(
    ("condition", "flags", "printed"),
    [
        ("N == 3", "-DN=3", "2"),
        ("N == 3", "-DN=3 -P", "2"),
        ("N == 3", "-D N=3 -U N", "0"),
        ("defined(_OPENMP)", "-fopenmp", "2"),
        ("defined(_OPENMP)", "", "0"),
        ("__GNUC__ > 4", "", "2"),
        ("defined(__OPTIMIZE__)", "-O1", "2"),
    ],
)
def test_macros_are_the_compilers(site, condition, flags, printed):
    site.write("p.F90", CHOICE.format(condition=condition))
    assert site(f"psytransfc {flags} p.F90 && ./a.out") == f"{printed}\n"


def test_branches_that_the_compiler_would_all_take_are_refused(site):
    site.write("p.f90", CHOICE.format(condition="A"))
    assert "ignores its #if lines" in site("psytransfc p.f90", 1)


def test_an_excluded_file_need_not_be_readable(site):
    site.write("p.f90", f"! \0\n{ONE}")
    assert site("psytransfc -w p.f90 && ./a.out", PSYTRANSFC_EXCLUDE_FILES="p.f90") == "1\n"


def test_a_macro_is_expanded_once(site):
    site.write(
        "q.F90", "integer :: k\n#undef n\ninteger :: n\nk = 1\nn = 5\nprint '(2i0)', k, n\nend\n"
    )
    assert site("psytransfc -MD -Dn=k q.F90 && ./a.out") == "25\n"


@pytest.mark.parametrize(
    ("name", "flags"),
    [("p.f90", "-ffixed-form -ffixed-line-length-132"), ("p.txt", "-x f77 -ffixed-line-length-0")],
)
def test_form_and_line_length_come_from_the_line(site, name, flags):
    lines = [
        "C comment",
        "      k = 1",
        f"{'      j = 1':72}+ 4",
        "      print '(2i0)',",
        "     &k, j",
    ]
    (site.folder / name).write_text("\n".join([*lines, "      end\n"]))
    assert site(f"psytransfc {flags} {name} && ./a.out") == "25\n"


def test_free_form_under_a_fixed_suffix(site):
    site.write("p.f", ONE)
    assert site("psytransfc -ffixed-form -ffree-form p.f && ./a.out") == "2\n"


def test_sources_of_one_name_each_include_from_their_own_folder(site):
    for number, folder in enumerate("ab", 3):
        site.write(f"{folder}/n.inc", f"integer, parameter :: n = {number}\n")
        site.write(f"{folder}/m.h", f"#define M {number}0\n")
        body = "include 'n.inc'\nk = 1\nprint '(i0)', k*(n + M)"
        site.write(f"{folder}/s.F90", f'#include "m.h"\nsubroutine {folder}\n{body}\nend\n')
    site.write("p.f90", "call a\ncall b\nend\n")
    assert site("psytransfc a/s.F90 b/s.F90 p.f90 && ./a.out") == "66\n88\n"
    site.write(
        "Makefile", "p: a/s.o b/s.o\n\t$(FC) $^ p.f90 -o $@\n%.o: %.F90\n\t$(FC) -c $< -o $@\n"
    )
    assert site("make -s -j2 FC=psytransfc && ./p") == "66\n88\n"


def test_other_languages_are_compiled_too(site):
    site.write("p.f90", ONE)
    site.write("c.c", "int c(void) { return 0; }\n")
    assert site("psytransfc -c p.f90 c.c && psytransfc p.o c.o -lm && ./a.out") == "2\n"


def test_response_files(site):
    site.write("a b.F90", CHOICE.format(condition="N == 3"))
    site.write("inner.rsp", "-DN=3\n")
    site.write("outer.rsp", "@inner.rsp\n-c 'a b.F90'\n")
    site.write("link.rsp", "a\\ b.o -o p\n")
    assert site("psytransfc @outer.rsp && psytransfc @link.rsp && ./p") == "2\n"
    site.write("inner.rsp", "@outer.rsp\n")
    assert "naming itself" in site("psytransfc @outer.rsp", 1)


@pytest.mark.parametrize(
    "flags", ["-E", "-M", "--version", "-c -o x.o q.f90", "-c --output=x.o c.c", "-c gone.f90 -E"]
)
def test_lines_that_compile_nothing_are_passed_on(site, flags):
    site.write("c.c", "")
    site.write("p.F90", ONE)
    site.write("q.f90", ONE)
    line = f"{flags} p.F90; echo $?"
    assert site(f"psytransfc {line}") == site(f"gfortran {line}")


@pytest.mark.parametrize("name", ["p.f90", "p.F90"])
def test_errors_name_the_users_line(site, name):
    site.write(
        "grow.py",
        """
        from psytrans.psyir import Assignment
        def trans(psyir):
            first = psyir.walk(Assignment)[0]
            for _ in range(5):
                first.parent.children.insert(0, first.copy())
        """,
    )
    site.write(name, "implicit none\ninteger :: k\nk = 1\nk = undeclared\nend\n")
    printed = site(f"psytransfc -c {name}", 1, PSYTRANS_OPTS="-s grow.py")
    assert printed.startswith(f"{name}:4:")
    assert "k = undeclared" in printed


def test_the_preprocessors_messages_are_shown_once(site):
    site.write("p.F90", f"#warning mind\n#ifdef STOP\n#error stopped\n#endif\n{ONE}")
    assert site("psytransfc -c p.F90").count("#warning mind [") == 1
    assert "#error stopped" in site("psytransfc -DSTOP -c p.F90", 1)


@pytest.mark.parametrize(
    "flag", ["-fdefault-integer-8", "-freal-4-real-8", "-fno-automatic", "-finit-local-zero"]
)
def test_flags_that_change_meaning_are_refused_if_the_file_would_change(site, flag):
    site.write("p.f90", ONE)
    site.write("q.f90", ONE.replace("1", "3"))
    assert f"compiled with {flag}" in site(f"psytransfc {flag} p.f90", 1)
    assert site(f"psytransfc {flag} q.f90 && ./a.out") == "3\n"
    assert site(f"psytransfc {flag} p.f90 && ./a.out", PSYTRANSFC_EXCLUDE_FILES="p.f90") == "1\n"


@pytest.mark.parametrize(
    ("flags", "kinds"),
    [("", "4 8"), ("-fdefault-real-8", "8 16"), ("-fdefault-real-8 -fdefault-double-8", "8 8")],
)
def test_wider_reals_are_honoured(site, flags, kinds):
    """The flags decide which routine of a generic is called, and so which is inlined."""
    specifics = "".join(
        f"subroutine of{kind}(x, k)\nreal({kind}) :: x\ninteger :: k\nk = {kind}\nend subroutine\n"
        for kind in (4, 8, 16)
    )
    generic = "interface of\nmodule procedure of4, of8, of16\nend interface"
    calls = (
        "real :: x\ndouble precision :: d\ncall of(x, j)\ncall of(d, k)\nprint '(i0,1x,i0)', j, k"
    )
    site.write("p.f90", f"module m\n{generic}\ncontains\n{specifics}end\nuse m\n{calls}\nend\n")
    site.write(
        "all.py",
        """
        from psytrans.psyir import Call
        from psytrans.transformations import InlineTrans
        def trans(psyir):
            for call in psyir.walk(Call):
                InlineTrans().apply(call)
        """,
    )
    assert site(f"psytransfc {flags} p.f90 && ./a.out", PSYTRANS_OPTS="-s all.py") == f"{kinds}\n"


def test_wider_reals_are_refused_for_kernels_and_in_only_some_files(site):
    site.copy_example()
    flags = "-fdefault-real-8 -fdefault-double-8"
    site(f"psytransfc {flags} -c src/stencils.f90")
    line = "psytransfc -c src/heat.f90"
    assert "usual kinds" in site(f"{line} {flags}", 1, PSYTRANS_OPTS="--opencl")
    assert "not those of src/heat.f90" in site(line, 1, PSYTRANS_OPTS="-s inline.py")


def test_a_line_for_openmp_is_not_copied_to_where_it_would_start_to_count(site):
    site.write("library.F90", LIBRARY.replace("value = 5", "k = 5\n    !$ k = 6\n    value = k"))
    site.write("user.f90", USER)
    site("psytransfc -c library.F90")
    line, options = "psytransfc user.f90 library.o", {"PSYTRANS_OPTS": "-s inline.py"}
    assert site(f"{line} && ./a.out", **options) == "5\n"
    assert "!$" in site(f"{line} -fopenmp", 1, **options)


def test_directives_that_the_compiler_would_ignore_are_reported(site):
    site.copy_example()
    line = "psytransfc -c src/stencils.f90 src/heat.f90"
    assert "do nothing without -fopenmp" in site(line, PSYTRANS_OPTS="--openmp")
    assert "do nothing" not in site(f"{line} -fopenmp", PSYTRANS_OPTS="--openmp")


@pytest.mark.parametrize(
    ("library", "user", "printed"), [("-DLARGE", "", "100\n"), ("", "-DLARGE", "5\n")]
)
def test_a_module_is_read_under_its_own_flags(site, library, user, printed):
    """The program is linked without the library, so it has a copy of the function."""
    site.write("lib/library.F90", LIBRARY)
    site.write("user.F90", USER)
    site(f"mkdir mods; cd lib; psytransfc {library} -J ../mods -c library.F90")
    line = f"psytransfc {user} -Imods user.F90 && ./a.out"
    assert site(line, PSYTRANS_OPTS="-s inline.py") == printed


def test_a_module_that_the_compiler_built_alone_is_found_by_its_module_file(site):
    site.write("lib/library.f90", plain_library("value = 5"))
    site.write("lib/stub.f90", "module library\nend module\n")
    site.write("user.f90", USER)
    site("gfortran -c lib/library.f90")
    assert site("psytransfc -Ilib user.f90 && ./a.out", PSYTRANS_OPTS="-s inline.py") == "5\n"


def test_a_source_is_not_guessed_from_among_several_of_its_name(site):
    site.write("a/library.f90", plain_library("value = 1"))
    site.write("b/library.f90", plain_library("value = 2"))
    site.write("user.f90", USER)
    site("gfortran -c b/library.f90")
    line = "psytransfc -Ia -Ib user.f90"
    assert "[unknown-callee]" in site(line, 1, PSYTRANS_OPTS="-s inline.py")


def test_modules_are_sought_in_the_compilers_order(site):
    site.write("user.f90", USER)
    for value, folder in enumerate("ab", 3):
        site.write(f"{folder}/library.f90", plain_library(f"value = {value}"))
        site(f"cd {folder}; psytransfc -c library.f90")
    assert site("psytransfc -Ja -Ib user.f90 && ./a.out", PSYTRANS_OPTS="-s inline.py") == "4\n"


def test_a_source_that_has_changed_since_it_was_compiled_is_not_read(site):
    site.write("library.f90", plain_library("include 'n.inc'"))
    site.write("n.inc", "value = 3\n")
    site.write("user.f90", USER)
    site("psytransfc -c library.f90")
    site.edit("n.inc", "3", "4")
    printed = site("psytransfc user.f90 library.o", 1, PSYTRANS_OPTS="-s inline.py")
    assert printed.startswith("library.f90: it is out of step with library.mod")
    assert "[unknown-callee]" in printed


def test_a_damaged_module_file_is_left_to_the_compiler(site):
    site.write("user.f90", USER)
    (site.folder / "library.mod").write_bytes(b"\x1f\x8b\x08" + bytes(7) + b"\xff" * 9)
    assert "Fatal Error" in site("psytransfc -c user.f90", 1, PSYTRANS_OPTS="--fuse")


def test_an_external_routine_is_read_to_the_lines_width(site):
    function = ["integer function value()", f"{'value = 1':66}+ 4", "end"]
    main = [
        "integer, external :: value",
        "do i = 1, 1",
        "k = value()",
        "end do",
        "print *, k",
        "end",
    ]
    for name, lines in {"value.f": function, "p.f": main}.items():
        (site.folder / name).write_text("".join(f"      {line}\n" for line in lines))
    site.edit("inline.py", "KernelModuleInlineTrans", "InlineTrans")
    line = "psytransfc -ffixed-line-length-132 p.f && ./a.out"
    assert site(line, PSYTRANS_OPTS="-s inline.py -I .").split() == ["5"]


def test_a_routine_keeps_its_meaning_in_a_narrower_file(site):
    library = plain_library(f"{'value = 1':66}+ 4")
    for name, text in {"library.f": library, "user.f": dedent(USER)}.items():
        (site.folder / name).write_text(indent(text, " " * 6))
    site("psytransfc -ffixed-line-length-132 -c library.f")
    assert site("psytransfc user.f && ./a.out", PSYTRANS_OPTS="-s inline.py") == "5\n"


def test_an_object_that_uses_its_own_module_is_made_once(site):
    site.write("both.F90", LIBRARY + USER)
    site.write("Makefile", "both.o: both.F90\n\tpsytransfc -MD -c $<\n-include both.d\n")
    site("make && make -q")


def test_no_object_is_left_without_its_depfile(site):
    site.write("p.F90", ONE)
    site.write("a=b/two.py", site.TWO)
    assert "cannot name" in site("psytransfc -MD -c p.F90", 1, PSYTRANS_OPTS="-s a=b/two.py")
    assert not (site.folder / "p.o").exists()


def test_a_depfile_gains_what_psytrans_read(site):
    site.write("library.F90", LIBRARY)
    site.write("user.F90", f'#include "empty.h"\n{USER}'.replace("\n    ", "\n"))
    site.write("empty.h", "")
    rule = "user.o: user.F90\n\tpsytransfc -MD -MP -c $<\n-include user.d\n"
    site.write("Makefile", rule)
    site("psytransfc -c library.F90")
    site("make", PSYTRANS_OPTS="-s inline.py")
    for name in ["library.F90", "inline.py", "empty.h", "two.py"]:
        site("touch user.o; make -q user.o")
        site.edit(name)
        site("make -q user.o", status=int(name != "two.py"))
    site("rm -r .psytrans; make user.o", PSYTRANS_OPTS="-s inline.py")


def test_the_runtime_is_linked_where_it_is_used(site):
    site.copy_example()
    site.write("plain.f90", ONE)
    variables = {"PSYTRANS_OPTS": "--opencl", "PSYTRANS_OFFLOAD": "always", "PSYTRANS_PROFILE": "1"}
    site("psytransfc -c src/stencils.f90 src/heat.f90 src/report.f90", **variables)
    site("ar rcs libheat.a heat.o stencils.o; psytransfc -c src/main.f90", **variables)
    printed = site("psytransfc main.o report.o -L. -lheat && ./a.out", **variables)
    assert "0.0000 0.2500 0.5000 0.2500 0.0000" in printed
    assert "advance_new_kernel" in printed
    assert "OpenCL" not in site("psytransfc -v plain.f90", **variables)
