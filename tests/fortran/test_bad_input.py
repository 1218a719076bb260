"""Malformed files, and the limits on size and nesting."""

import random
import subprocess
import sys

import pytest

import psytrans
from psytrans import psyir as ir
from psytrans.errors import SourceError
from psytrans.fortran import Project, files

MALFORMED = {
    "unclosed loop": ("subroutine s\ndo i = 1, 2\nend subroutine\n", 3),
    "truncated unit": ("module m\ncontains\nsubroutine s\nx = 1\n", 3),
    "truncated statement": ("program p\nx = 1 + &\n", 2),
    "truncated around a cut group": ("subroutine s\n#ifdef A\ndo\n#else\ndo\n#endif\n", 3),
    "stray end": ("subroutine s\nend do\nend\n", 2),
    "missing label": ("subroutine s\ndo 10 i = 1, 2\n20 continue\nend\n", 4),
    "two elses": ("if (a) then\nelse\nelse\nend if\nend\n", 3),
    "two contains": ("module m\ncontains\ncontains\nend\n", 3),
    "loop after contains": ("module m\ncontains\ndo\nend do\nend\n", 3),
    "unclosed group": ("#ifdef A\nend\n", 1),
    "stray endif": ("end\n#endif\n", 2),
    "fragment": ("real :: a\n", 1),
    "cyclic use": ("module a\nuse a\nend\n", 2),
    "deep blocks": ("do\n" * 300, 200),
    "deep brackets": ("x = " + "(" * 5000 + "1" + ")" * 5000 + "\nend\n", 1),
    "deep groups": ("#ifdef A\n" * 300, 200),
}


@pytest.mark.parametrize("kind", MALFORMED)
def test_a_malformed_file_is_an_error_with_its_line(folder, kind):
    text, line = MALFORMED[kind]
    path = folder({"bad.F90": text}) / "bad.F90"
    with pytest.raises(SourceError) as error:
        Project().read(path)
    assert error.value.place == (str(path), line)
    assert len(error.value.reason) < 200


@pytest.mark.parametrize("kind", MALFORMED)
def test_tolerant_reading_keeps_the_text_and_the_fault(folder, kind):
    text, line = MALFORMED[kind]
    tree = Project().read(folder({"bad.F90": text}) / "bad.F90", tolerant=True)
    assert tree.conventions.fault.place.line == line
    assert [type(node) for node in tree.children] == [ir.CodeBlock]
    assert psytrans.write(tree) == psytrans.write(tree, reformat=True) == text


def test_what_is_not_a_source_file_is_an_error(tmp_path, monkeypatch):
    noise = random.Random(1).randbytes(3000)
    (tmp_path / "a.f90").write_bytes(noise)
    (tmp_path / "b.f90").write_bytes(noise.replace(b"\0", b""))
    (tmp_path / "c.f90").mkdir()
    (tmp_path / "d.f90").write_text("!" * 5000)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 4000)
    for name in "abcde":
        with pytest.raises(SourceError, match=rf"{name}\.f90") as error:
            Project().read(tmp_path / f"{name}.f90")
        assert str(error.value).isprintable()


def test_lines_that_end_in_a_bare_cr_are_not_taken_for_one_comment():
    with pytest.raises(SourceError, match="CR alone"):
        Project().parse("! A program.\rx = 1\rend\r")


def test_free_form_in_a_fixed_form_file_says_what_to_do():
    with pytest.raises(SourceError, match="--free-form"):
        Project().parse("program p\nend\n", "p.f")


@pytest.mark.parametrize("text", ["", " \n", "! only a comment", "\ufeff"])
def test_a_file_with_no_code_is_empty(read, text):
    assert not read(text, "case.f90").children


@pytest.mark.parametrize("form", ["f", "f90"])
def test_a_statement_of_255_continuation_lines(read, form):
    joint = "\n     &" if form == "f" else " &\n"
    terms = joint.join(["+a(1)-a(2)*2" * 4] * 256)
    tree = read(f"      real a(2)\n      x = {terms}\n      end\n", f"case.{form}")
    assert len(tree.walk(ir.ArrayReference)) == 256 * 8
    again = Project().parse(psytrans.write(tree, reformat=True), f"case.{form}")
    assert again.walk(ir.Assignment) == tree.walk(ir.Assignment)


@pytest.mark.parametrize("shape", ["({} + 1)", "f({}, 2)", "a(1:{})", "-[{}]", "t%u({})*2"])
def test_an_expression_nested_50_deep(read, shape):
    code = "k"
    for _ in range(50):
        code = shape.format(code)
    tree = read(f"x = {code}\nend\n")
    assert not tree.walk(ir.CodeBlock)
    assert "".join(tree.walk(ir.Assignment)[0].rhs.debug_string().split()) == code.replace(" ", "")


@pytest.mark.parametrize("joint", ["**", " .and. - ", " < ", " + + ", ":", " // * "])
def test_chains_on_which_fparser_would_backtrack_are_read(read, joint):
    tree = read(f"x = {joint.join('a' * 400)}\ny = 1\nend\n")
    assert len(tree.walk(ir.Assignment)) == 2


def test_damaged_source_gives_a_tree_or_a_source_error():
    text = """\
module m
  use k, only: wp => dp
  type, extends(b) :: t
    real(wp), pointer :: p(:) => null()
  contains
    procedure :: f => g
  end type
  interface operator(+)
    module procedure g
  end interface
contains
  pure real(8) function g(a, n) result(r)
    implicit integer (i-n), real*8 (z)
    character(len=*), intent(in) :: a(n)*3
    common /c/ u(2), v
    h(x) = x + 1
#if A > 1
    outer: do 10 i = 1, n, 2
#else
    outer: do concurrent (i = 1:n, j = 1:2, i > j)
#endif
      if (a(i) == 'x') call t%u(1)%f(k=[(i, i = 1, 3)], *10)
      allocate (p(n), stat=i)
      select case (i)
      case (1:2, 4)
        where (p > 0) p = h(1.0_wp)
      end select
      associate (q => p(1:2)); forall (i = 1:2) q(i) = i; end associate
10  end do outer
  end function
end module
"""
    rng = random.Random(3)
    for _ in range(400):
        damaged = text
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(damaged))
            insert = rng.choice(["", "", *"()[],:=*&'%/;\n 1x"])
            damaged = damaged[:at] + insert + damaged[at + rng.choice([0, 1, 1, 4]) :]
        try:
            tree = Project().parse(damaged)
        except SourceError:
            continue
        tree.walk(ir.Node, declarations=True)
        assert psytrans.write(tree) == damaged
        psytrans.write(tree, reformat=True)


def test_endless_recursion_in_a_script_is_an_error_and_not_a_crash():
    script = "import psytrans\ndef f(n): return any(f(m) for m in [n])\nf(0)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 1
    assert "RecursionError" in done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("submodule (a:b) b|end", "ends up using itself"),
        ("submodule (a:c) b|end|submodule (a:b) c|end", "ends up using itself"),
        ("type, extends(t) :: t|end type|end", "'t' is not defined yet"),
        ("type, extends(u) :: t|end type|type, extends(t) :: u|end type|end", "'u' is not defined"),
    ],
)
def test_a_cycle_of_parents_is_an_error(read, text, message):
    with pytest.raises(SourceError, match=message):
        read(text.replace("|", "\n"))
