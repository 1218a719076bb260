"""Comparing two files by their tokens."""

import random
import re

import pytest

import psytrans
from psytrans.errors import PsytransError
from psytrans.psyir import Routine
from psytrans.tools.diff.tokens import token_differences, unmatched
from psytrans.transformations import OpenCLTrans


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(first, second, suffix=".f90", other=None):
        paths = [tmp_path / f"a{suffix}", tmp_path / f"b{suffix if other is None else other}"]
        for path, text in zip(paths, (first, second), strict=True):
            path.write_bytes(text.encode("utf-8", "surrogateescape"))
        return token_differences(*(path.relative_to(tmp_path) for path in paths))

    return run


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("a = b+c ! sum\n", "! caf\udce9\n\n\tA=B + C"),
        ("a = 1; b = 2\n", "\ufeffa = 1\r\nb = 2\r\n"),
        ("a = foobar + 1\n", "a = foo&\n ! why\n  &bar + &\n 1\n"),
        ("s = 'it''s ! here'\n", 's = "it\'s &\n  &! here"\n'),
        ("if (1.eq.i) goto 010\n10 enddo\n", "if (1 == i) go to 010\n010 end do\n"),
        ("i = z'ff'\n", "i = Z'FF'\n"),
        ("!$omp parallel do private(i)\n", "  !$OMP parallel do & ! why\n!$omp& private (i)\n"),
        ("!$ a = b + c\n", "!$ a = b &\n  !$& + c ! why\n"),
        ("#if A && B\n#endif\n", "# if A&&\\\n B\n#endif /* A */\n"),
        ("a = 1 &\n#if A\n + 2 &\n#endif\n + 3\n", "a = &\n1 &\n#if A\n+&\n2&\n#endif\n+3\n"),
        ("", "! nothing\n"),
    ],
)
def test_layout_and_comments_of_free_form_do_not_count(compare, first, second):
    assert compare(first, second) == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("foo bar\n", "foobar\n"),
        ("foo&\nbar\n", "foobar\n"),
        ("a\nb\n", "a b\n"),
        ("a = b**c\n", "a = b* *c\n"),
        ("s = 'a b'\n", "s = 'a  b'\n"),
        ("s = 'a'\n", "s = 'A'\n"),
        ("s = ck_'a'\n", "s = ck_'A'\n"),
        ("s = 'a ! b'\n", "s = 'a ! c'\n"),
        ("10 continue\n", "20 continue\n"),
        ("!$omp parallel\n", "! omp parallel\n"),
        ("!$omp parallel\n", "!$acc parallel\n"),
        ("!dir$ ivdep\n", "\n"),
        ("!$omp barrier\na = 1\n", "a = 1\n!$omp barrier\n"),
        ("!$ a = 1\n", "a = 1\n"),
        ("a = 1 &\n!$ + 2 &\n + 3\n", "a = 1 &\n + 2 &\n!$ + 3\n"),
        ("#ifdef A\n#endif\n", "#ifdef a\n#endif\n"),
        ("#define N 1\na = N\n", "#define N 1\na = n\n"),
        ("a = 1 &\n#if A\n + 2 &\n#endif\n + 3\n", "a = 1 &\n + 2 &\n#if A\n#endif\n + 3\n"),
    ],
)
def test_tokens_and_directives_of_free_form_count(compare, first, second):
    assert compare(first, second)


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("      foo bar = 1\n", "C why\n      FOOBAR\n     1 = 1\n", True),
        ("      a = 1".ljust(72) + "0010\r\n", "\ta = 1\n", True),
        ("C$OMP PARALLEL\nC$OMP+ DO\n", "!$omp parallel do\n", True),
        ("C$    a = 1\n", "!$    a=1\n", True),
        ("C$    a = 1\n", "C     a = 1\n", False),
        ("C$OMP PARALLEL\n", "C OMP PARALLEL\n", False),
        ("      call f(3Ha b)\n", "      call f( 3ha b )\n", True),
        ("      call f(3Ha b)\n", "      call f(3HA b)\n", False),
        ("      s = 'a b'\n", "      s = 'ab'\n", False),
    ],
)
def test_fixed_form(compare, first, second, is_same):
    assert (compare(first, second, ".f") == []) == is_same


def test_fixed_form_against_free_form(compare):
    fixed = "C$OMP PARALLEL DO\n      DO 10 I = 1,\n     & N\n   10 CALL F(I)\n"
    free = "!$omp parallel do\ndo 10 i = 1, n\n10 call f(i)\n"
    assert compare(fixed, free, ".f", ".f90") == []
    assert compare(fixed, free.replace("(i)", "(n)"), ".f", ".f90")


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("int a=b+1;", "int a = /* one\n more */ b\r\n + 1; // why\n", True),
        ("int ab;", "int a\\\nb; // still \\\n a comment\n", True),
        ("#define A (1+2)\n", "  # define A \\\n ( 1 + 2 ) // why", True),
        ("foo bar;", "foobar;", False),
        ("foo/**/bar;", "foobar;", False),
        ("a + +b;", "a ++b;", False),
        ("a < = b;", "a <= b;", False),
        ("x = 1e+3;", "x = 1e + 3;", False),
        ("int a;", "int A;", False),
        ('f("\\" // a");', 'f("\\" // b");', False),
        ("f('\"', 1); // \"", "f('\"', 2); // \"", False),
        ("#define f(x) x\n", "#define f (x) x\n", False),
        ("#define A 1\nb;", "#define A 1 b;", False),
        ("#pragma unroll\n", "\n", False),
    ],
)
def test_opencl_c(compare, first, second, is_same):
    assert (compare(first, second, ".cl") == []) == is_same


def test_a_hunk_gives_each_side_its_file_and_line(compare):
    hunks = compare("a = 1\nb = 2\nc = 3\n", "! new\na = 1\nb = &\n 5\nc = 3\nd = 4\n")
    assert hunks == [
        "--- a.f90:2\n+++ b.f90:3\n-     2 | b = 2\n+     3 | b =  5",
        "--- a.f90:3 (nothing after this)\n+++ b.f90:6\n+     6 | d = 4",
    ]
    (hunk,) = compare("a\\\nb;\n/*\n*/ c;", "ab; d;", ".cl")
    assert hunk.startswith("--- a.cl:4\n+++ b.cl:1\n")


def offloaded(text):
    tree = psytrans.parse(text)
    OpenCLTrans().apply(tree.walk(Routine)[0])
    return psytrans.write(tree)


def test_kernels_in_strings_compare_as_c(compare):
    text = "subroutine s(a, n)\nreal a(n)\ndo i = 1, n\na(i) = 7*a(i)\nend do\nend\n"
    output = offloaded(text)
    assert compare(output, offloaded("! moved down\n" + text)) == []
    rewrapped = re.sub(
        r"call psy%line\('kernel void ",
        "call psy%line('ker' // 'n', goes_on=.true.)\ncall psy%line('el')\ncall psy%line(' void  ",
        output,
    )
    assert rewrapped != output
    assert compare(output, rewrapped) == []
    assert "7.0f" in output
    (hunk,) = compare(output, output.replace("7.0f", "8.0f"))
    assert "psy%line" not in hunk
    assert "8.0f" in hunk
    assert "7.0f" in output.splitlines()[int(re.match(r"--- a.f90:(\d+)", hunk)[1]) - 1]


def test_files_that_cannot_be_compared(compare, tmp_path):
    assert compare("a = 1\n", "A=1\n", ".f90", ".expected") == []
    for suffixes, words in [((".f90", ".cl"), "one is Fortran"), ((".x", ".y"), "neither")]:
        with pytest.raises(PsytransError, match=words):
            compare("", "", *suffixes)
    with pytest.raises(PsytransError, match="not a text file"):
        compare("a\0", "a")
    with pytest.raises(PsytransError, match="cannot be read"):
        token_differences(tmp_path / "a.f90", tmp_path / "missing.f90")


def test_the_runs_turn_one_sequence_into_the_other():
    chance = random.Random(1)
    for _ in range(300):
        old, new = (chance.choices("abcdefg", k=chance.randrange(15)) for _ in range(2))
        patched = list(old)
        for gone, added in reversed(list(unmatched(old, new))):
            patched[gone.start : gone.stop] = new[added.start : added.stop]
        assert patched == new


def test_scattered_changes_in_repetitive_code_are_each_found():
    old = [at % 50 for at in range(50_000)]
    new = [-1 if at % 500 == 7 else item for at, item in enumerate(old)]
    assert [gone.start for gone, _ in unmatched(old, new)] == list(range(7, 50_000, 500))
