"""--record, --replay and `psytrans diff`."""

import json

import pytest

PAIR = """\
subroutine work(a, b, n, s)
  integer :: n, i, at(n)
  real :: a(n), b(n), s
  do i = 1, n
    a(i) = 1
  end do
  do i = 1, n
    b(i) = 2*a(i)
    s = s + b(i)
  end do
end subroutine
"""
IMPORTS = "from psyclone.transformations import *"
FUSE = "LoopFuseTrans().apply(*psyir.walk(Loop))"
SHARE = "OMPParallelLoopTrans().apply(psyir.walk(Loop)[0], {})"


@pytest.fixture
def record(shell):
    shell.write("model.f90", PAIR)

    def run(body, *flags, name="log.json"):
        shell.script(body, top=IMPORTS)
        return shell("-s", "script.py", "--record", name, *flags, "model.f90")

    return run


def replay(shell, *flags, status=0):
    return shell("--replay", "log.json", *flags, "model.f90", status=status)


def test_a_script_is_replayed_without_it(shell, record):
    made = record(f"{FUSE}\n{SHARE.format('reduction_ops=[Operator.ADD, Intrinsic.MAX]')}").stdout
    (shell.folder / "script.py").unlink()
    assert "reduction(+" in made
    assert replay(shell).stdout == made


def test_a_log_fits_a_source_whose_other_text_changed(shell, record):
    made = record(FUSE).stdout

    def revised(text):
        return "! new\nsubroutine other\ndo k = 1, 2\nend do\nend\n" + text.replace("2*", "3*")

    shell.write("model.f90", revised(PAIR))
    assert replay(shell).stdout == revised(made)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("work", "toil", "has no node 'work.loop1'"),
        ("  do i = 1, n\n    a(i) = 1\n  end do\n", "", "was 'Loop i writing a', and is now"),
        ("2*a(i)", "2*a(i + 1)", "[reversed-dependence]"),
    ],
)
def test_replay_stops_at_a_step_that_no_longer_fits(shell, record, old, new, reason):
    record(FUSE)
    shell.write("model.f90", PAIR.replace(old, new))
    message = replay(shell, "-o", "out.f90", status=1).stderr
    assert message.startswith("log.json: step 1 does not fit model.f90\n  LoopFuseTrans(")
    assert reason in message
    assert not (shell.folder / "out.f90").exists()


def test_a_forced_step_does_not_overrule_a_new_obstacle(shell, record):
    record(SHARE.format("force=True"))
    shell.write("model.f90", PAIR.replace("a(i) = 1", "a(i) = a(i - 1)"))
    assert "obstacle that is new: [carried-dependence]" in replay(shell, status=1).stderr


@pytest.mark.parametrize(
    ("body", "step"),
    [
        ("psyir.walk(Assignment)[0].rhs.replace_with(integer(2))", "edit(work@5), edits the tree"),
        (
            "class ChunkLoopTrans(LoopTrans):\n  def apply(self, node): pass\n"
            "ChunkLoopTrans().apply(psyir.walk(Loop)[0])",
            "ChunkLoopTrans(work.loop1@4), is not one of psytrans's",
        ),
    ],
)
def test_a_script_s_own_work_can_be_compared_but_not_replayed(shell, record, body, step):
    message = f"log.json: this log can be compared but not replayed: step 2, {step}"
    assert record(f"{FUSE}\n{body}").stderr.startswith(message)
    assert replay(shell, status=1).stderr.startswith(message)
    shell("diff", "log.json", "log.json")


def test_settings_come_back_with_the_log(shell):
    shell.write("model.f90", PAIR)
    flags = ("--opencl", "--device-kind", "gpu")
    made = shell(*flags, "--record", "log.json", "model.f90").stdout
    assert replay(shell).stdout == replay(shell, *flags).stdout == made
    assert "cannot give reproducible=True" in replay(shell, "--reproducible", status=1).stderr
    assert "not with --openmp" in replay(shell, "--openmp", status=1).stderr


def changed_step(**entries):
    return lambda log: log["steps"][0].update(entries)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda log: log.update(version=2), "format version 2"),
        (lambda log: log.pop("format"), "not a log that --record wrote"),
        (lambda log: log.update(steps=[3]), "step 1: it names no transformation"),
        (lambda log: log["settings"].update(include_dirs="x"), "setting 'include_dirs'"),
        (lambda log: log["settings"].update(device_kind="tpu"), "must be cpu or gpu"),
        (changed_step(transformation="FortranReader"), "not one of psytrans's"),
        (changed_step(transformation="os.system", arguments=["id"]), "not one of psytrans's"),
        (changed_step(arguments=[{"node": 1}]), "is not a node or a value"),
        (changed_step(arguments=[1, 2]), "[wrong-target]"),
        (changed_step(options={"force": "yes"}), "'force' cannot be 'yes'"),
        (changed_step(options={"colour": 1}), "has no option 'colour'"),
    ],
)
def test_a_damaged_log_gets_a_message(shell, record, damage, reason):
    record(FUSE)
    log = json.loads(shell.read("log.json"))
    damage(log)
    shell.write("log.json", json.dumps(log))
    message = replay(shell, status=1).stderr
    assert message.startswith("log.json: ")
    assert reason in message


def test_a_log_saved_on_windows_is_read(shell, record):
    made = record(FUSE).stdout
    shell.write("log.json", shell.read("log.json").replace("\n", "\r\n").encode("utf-8-sig"))
    assert replay(shell).stdout == made


def test_a_cut_off_log_gets_its_line(shell, record):
    record(FUSE)
    shell.write("log.json", "\n".join(shell.read("log.json").splitlines()[:3]))
    assert replay(shell, status=1).stderr.startswith("log.json:3: this is not JSON")


def test_diff_passes_over_refusals_and_lines(shell, record):
    record(FUSE, name="a.json")
    shell.write("model.f90", f"\n\n{PAIR}")
    refused = "OMPParallelLoopTrans().apply(psyir.walk(Loop)[1])"
    record(f"try: {refused}\nexcept TransformationError: pass\n{FUSE}", name="b.json")
    assert shell("diff", "a.json", "b.json").stdout == ""


def test_diff_aligns_the_steps_and_names_the_option(shell, record):
    chunk = "ChunkLoopTrans().apply(psyir.walk(Loop)[0], chunksize={})"
    record(f"{FUSE}\n{chunk.format(4)}", name="a.json")
    record(f"{FUSE}\n{chunk.format(8)}\nHoistLoopBoundExprTrans().apply(psyir.find('work.loop1'))")
    assert shell("diff", "a.json", "log.json", status=1).stdout.splitlines() == [
        "--- a.json",
        "+++ log.json",
        "  1 LoopFuseTrans(work.loop1@4, work.loop2@7)",
        "- 2 ChunkLoopTrans(work.loop1@4, chunksize=4)",
        "+ 2 ChunkLoopTrans(work.loop1@4, chunksize=8)",
        "?   chunksize: 4 | 8",
        "+ 3 HoistLoopBoundExprTrans(work.loop1@4)",
    ]


def test_diff_tells_two_edits_of_one_statement_apart(shell, record):
    for value in (2, 3):
        body = f"psyir.walk(Assignment)[0].rhs.replace_with(integer({value}))"
        record(body, name=f"{value}.json")
    assert "different programs" in shell("diff", "2.json", "3.json", status=1).stdout


def test_diff_compares_sources_by_their_tokens(shell):
    shell.write("spaced.f90", shell.MODEL.replace("a(i) = 1", "A(i)=1  ! one"))
    shell.write("two.f90", shell.CHANGED)
    shell("diff", "model.f90", "spaced.f90")
    assert "two.f90:5" in shell("diff", "model.f90", "two.f90", status=1).stdout


def test_replay_does_not_take_a_new_loop_for_the_recorded_one(shell, record):
    record(SHARE.format(""))
    twin = "  do i = 1, n\n    a(i) = 0\n  end do\n  do"
    shell.write("model.f90", PAIR.replace("  do", twin, 1))
    assert "What it was is at model.f90:7" in replay(shell, status=1).stderr


def test_what_was_vouched_for_must_not_have_changed(shell, record):
    vouched = PAIR.replace("a(i) = 1", "a(at(i)) = 1")
    shell.write("model.f90", vouched)
    record(SHARE.format("force=True"))
    shell.write("model.f90", vouched.replace("a(at(i)) = 1", "A( at(i) )=1  ! The same."))
    replay(shell)
    shell.write("model.f90", vouched.replace("at(i))", "at(i)/2)"))
    assert "has changed since" in replay(shell, status=1).stderr


def test_settings_that_a_script_changes_come_back(shell, record):
    made = record(
        "from psytrans.config import load_config, using_config\n"
        f"{SHARE.format('')}\n"
        "with using_config(load_config(overrides={'reproducible_reductions': True})):\n"
        "  OMPParallelLoopTrans().apply(psyir.walk(Loop)[1], enable_reductions=True)",
        *("--dump", "recipe", "--dump-file", "recipe.py"),
    ).stdout
    assert "reduction(" not in made
    assert replay(shell).stdout == made
    assert shell("-s", "recipe.py", "--record", "again.json", "model.f90").stdout == made
    shell("diff", "log.json", "again.json")


@pytest.mark.parametrize(
    "body",
    [
        "t = ChunkLoopTrans()\nt.rewrite = Loop.detach\nt.apply(psyir.walk(Loop)[0])",
        "from psyclone.psyir.symbols import ArgumentInterface\n"
        "n = psyir.children[0].symbol_table.lookup('n')\n"
        "n.interface.access = ArgumentInterface.Access.READ",
    ],
)
def test_less_plain_edits_are_noticed(record, body):
    done = record(body)
    assert done.stdout != PAIR
    assert "not replayed: step 1" in done.stderr


def test_diff_tells_edits_apart_by_the_blanks_in_a_string(shell, record):
    for name, text in (("a.json", "x y"), ("b.json", "xy")):
        new = f"parse_statements('print *, \"{text}\"', psyir.children[0].symbol_table)"
        top = "from psytrans.fortran import parse_statements"
        record(f"{top}\npsyir.children[0].children.extend({new})", name=name)
    shell("diff", "a.json", "b.json", status=1)


def test_a_loop_that_is_in_no_tree_is_refused(shell):
    shell.script("ChunkLoopTrans().apply(psyir.walk(Loop)[0].copy())", top=IMPORTS)
    shell.write("model.f90", PAIR)
    assert "[invalid-edit]" in shell("-s", "script.py", "model.f90", status=1).stderr
