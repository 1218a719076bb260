"""Inputs on which a reader once crashed or hung, cut down to what mattered."""

import json

import pytest
from fuzz.targets import DIVIDER, MODEL, SEEDS, TARGETS

import psytrans
from psytrans import psyir as ir
from psytrans.analysis import parallelism_of
from psytrans.config import ConfigError, load_config
from psytrans.errors import PsytransError, SourceError

FORTRAN = [
    "call work exit (a, b)",
    "integer :: n =",
    "a = reshape(b) + unpack(b) + matmul([1])",
    "module m|contains|subroutinef(subroutine j)|end",
    pytest.param(f"do {'9' * 5000} i = 1, 2|end do", id="a long label"),
    "a = reshape(b, shape())",
    "#if A|#define B \\|#ifdef C|do i = 1, 2|#endif|#if A|end do|#endif",
    "İf (a) b = 1",
    "subroutine s(n)|integer, intent(in9) :: n",
    "type t|contains|procedure, nopass: code => f|end type",
    "type, extends(,) :: t|end type",
    pytest.param(f"include '{'n' * 300}'", id="a long file name"),
    pytest.param(f"call s(1_{'9' * 5000})", id="a long kind suffix"),
    pytest.param(f"real({'9' * 5000}) a", id="a long kind"),
    pytest.param(f"if (a) 1, 2, {'9' * 5000}", id="a long label to jump to"),
    "call fé(a)",
    "call f@",
    "if (a) else",
    "if (a) end if",
    "where (a) else where (b)",
    "if (a) do i = 1, 2",
]


@pytest.mark.parametrize("code", FORTRAN)
def test_fortran(tmp_path, code):
    TARGETS["free"].check(f"{code}\nend\n".replace("|", "\n").encode(), tmp_path)


def test_a_jump_to_a_very_long_label_is_still_a_jump():
    (loop,) = psytrans.parse(f"do i = 1, 2\ngo to {'9' * 5000}\nend do\nend\n").walk(ir.Loop)
    assert parallelism_of(loop).obstacles[0].code == "jump-out"


def test_a_call_of_two_names_is_opaque():
    assert not psytrans.parse("call work exit (a, b)\nend\n").walk(ir.Call)


@pytest.mark.parametrize("text", ["[psytrans]\n\n[psytrans]", "[psytrans]\nfuse = on\nFUSE = off"])
def test_what_a_configuration_repeats_is_placed(tmp_path, text):
    (tmp_path / "a.cfg").write_text(text)
    with pytest.raises(ConfigError, match=r"a\.cfg:3: .* already exists"):
        load_config(tmp_path / "a.cfg")


def damaged_gocean(old, new):
    text = (SEEDS / "one_kernel.x90").read_bytes()
    assert old in text
    return text.replace(old, new, 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"program model", b"program model( x"),
        (b"extends(kernel_type)", b"extends(,)"),
        (b"u(2)\n", b"u(2) call invoke(mix(t))\n"),
        (b"real(go_wp) :: a", b"areal(go_wp) :: a"),
        (b"b(:, :)", b"b(:)"),
    ],
)
def test_gocean(tmp_path, old, new):
    TARGETS["gocean"].check(damaged_gocean(old, new), tmp_path)


def test_metadata_with_no_value_is_placed(tmp_path):
    kernel, algorithm = damaged_gocean(b"GO_OFFSET_NE", b"").split(DIVIDER)
    (tmp_path / "kernel.f90").write_bytes(kernel)
    (tmp_path / "model.f90").write_bytes(algorithm)
    with pytest.raises(SourceError, match=r"kernel\.f90:3: .* must give 'index_offset' a value"):
        psytrans.read_gocean(tmp_path / "model.f90")


ABS = {"node": "work.intrinsic_call1.reference1", "outline": "Reference abs"}
LOOP = {"node": "work.loop1", "outline": "Loop i writing b, x"}


@pytest.mark.parametrize(
    ("name", "arguments", "options", "message"),
    [
        ("Transformation", [], {}, "names no node"),
        ("LoopSwapTrans", [{"node": "\ud800"}], {}, "not a recorded log"),
        ("IntrinsicTrans", [LOOP], {}, "wrong-target"),
        ("DataNodeToTempTrans", [LOOP, LOOP], {}, "too many arguments"),
        ("LocaliseArrayTrans", [ABS], {}, "wrong-target"),
        ("MakeAllocatableTrans", [ABS], {}, "wrong-target"),
        ("LoopUnrollTrans", [LOOP], {"factor": 10**9}, "at most"),
        ("OMPSimdTrans", [LOOP], {"reduction_ops": [True, []]}, "must list operators"),
        ("LoopPeelTrans", [LOOP], {"count": 10**9}, "at most"),
    ],
)
def test_a_step_that_cannot_be_taken(tmp_path, name, arguments, options, message):
    step = {"transformation": name, "arguments": arguments, "options": options}
    log = {"format": "psytrans log", "version": 1, "steps": [step | {"outcome": "applied"}]}
    (tmp_path / "a.json").write_text(json.dumps(log))
    with pytest.raises(PsytransError, match=rf"(?s)a\.json: .*{message}"):
        psytrans.replay(psytrans.read(MODEL), tmp_path / "a.json")
