"""The page of `explain --html`, in headless Chromium."""

import html
import json
import os
import re
import subprocess

from support import run_fortran

import psytrans
from psytrans.opencl.fortran_program import runtime_source

MODEL = """\
subroutine work(a, b, n)
  integer :: n, i
  real :: a(n), b(n), t(n)
  t = 2*a + &
      1
  do i = 1, n
    b(i) = t(i)
  end do
  print *, b(1)
  do i = 2, n
    a(i) = a(i-1)
  end do
end
"""
#: What each test's script may use. A thing is `seen` if it is on the screen.
PRELUDE = """
const all = (selector) => [...document.querySelectorAll(selector)];
const one = (selector) => document.querySelector(selector);
const click = (each) =>
  each.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true}));
const texts = (selector) => all(selector).map((each) => each.textContent.trim());
const seen = (each) => {
  const box = each.getBoundingClientRect(), frame = each.closest(".pane").getBoundingClientRect();
  return box.height > 0 && box.top >= frame.top && box.top < frame.bottom;
};
"""


def browse(folder, page, script, fragment=""):
    """Open a page, run a function's body in it once it has loaded, and return its result."""
    probe = f"""<script>addEventListener("load", () => {{ {PRELUDE}
      let found;
      try {{ found = (() => {{ {script} }})(); }} catch (error) {{ found = String(error); }}
      document.title = JSON.stringify(found);
    }});</script>"""
    (folder / "page.html").write_bytes((page + probe).encode())
    command = [
        *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--window-size=1400,800"),
        *("--disable-background-networking", "--no-first-run", f"--user-data-dir={folder}/browser"),
        *("--dump-dom", f"{(folder / 'page.html').as_uri()}{fragment}"),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    return json.loads(html.unescape(re.search("<title>(.*?)</title>", done.stdout)[1]))


def test_lines_link_both_ways_in_a_long_file(source, tmp_path):
    filler = "".join(f"! line {n}\n" for n in range(1, 3001))
    page = psytrans.explain(source(filler + MODEL).tree).html()
    script = """
        const found = {};
        found.opened = [texts(".fortran .chosen"), ...all(".code .chosen").map(seen)];
        click(all(".fortran .lines > div").find((row) => row.textContent.includes("%launch")));
        found.back = all(".source .chosen").map((row) => [+row.dataset.n, seen(row)]);
        click(one("#f1-s3005"));
        found.continued = texts(".fortran .chosen").some((text) => text.includes("%launch"));
        click(one("[href='#f1-opencl']"));
        found.kernel = [seen(one("#f1-opencl .chosen")), texts("#f1-opencl .chosen").join(" ")];
        click(one("#f1-s3010 .dot"));
        found.card = [seen(one(".card.chosen")), texts(".card.chosen mark")];
        click(one("[href='#f1-kernels']"));
        found.picture = texts("svg title");
        found.expression = texts("#f1-kernels pre");
        click(one("svg a"));
        found.pictured = location.hash;
        found.log = texts("#f1-log code").join(" ");
        found.broken = all("a[href]").map((a) => a.getAttribute("href")).filter((id) => !one(id));
        found.fetched = performance.getEntriesByType("resource").length;
        return found;
        """
    found = browse(tmp_path, page, script, "#f1-s3011")
    assert found["opened"] == [["a(i) = a(i-1)"], True, True]
    assert [3004, True] in found["back"]
    assert {number for number, _ in found["back"]} <= set(range(3004, 3009))
    assert found["continued"]
    assert found["kernel"][0]
    assert "kernel void work_b_kernel" in found["kernel"][1]
    assert found["card"] == [True, ["a(i)", "a(i-1)"]]
    assert found["picture"] == ["t = 2*a + 1", "do i = 1, n", "work_b_kernel"]
    assert found["expression"] == ["let t0 = add(mul(2, a), 1) in b = t0[i]"]
    assert found["pictured"] == "#f1-s3004"
    assert "OpenCLTrans" in found["log"]
    assert (found["broken"], found["fetched"]) == ([], 0)


def test_source_text_stays_text(source, tmp_path):
    odd = "</script></style><b id='odd'>\"&amp;{{ 1 }} é \udce9\t<!--"
    quoted = odd.replace('"', "")
    text = MODEL.replace("a(i) = a(i-1)", f'print *, "{quoted}"').replace("t(i)", f"t(i) ! {odd}")
    case = source(text.replace("\n", "\r\n"), name='<b id="odd">é.f90')
    script = """return [all(".source .lines > div").map((row) => row.textContent),
        all("#odd").length, texts("h1")[0], texts("#f1-opaque code")[1]];"""
    lines, injected, title, opaque = browse(tmp_path, psytrans.explain(case.tree).html(), script)
    assert lines == text.replace("\udce9", "\ufffd").splitlines()
    assert (injected, title) == (0, str(case.path))
    assert opaque == f'print *, "{quoted}"'.replace("\udce9", "\ufffd")


def test_a_real_profile_gives_each_kernel_its_time(source, tmp_path):
    case = source(MODEL)
    found = psytrans.explain(case.tree)
    psytrans.schedule(case.tree, "opencl")
    main = "real :: a(9) = 1, b(9)\ncall work(a, b, 9)\ncall work(a, b, 9)\nend\n"
    files = {"runtime.f90": runtime_source(), "out.f90": case.output(), "main.f90": main}
    run_fortran(tmp_path, files, flags=["-lOpenCL"])
    settings = os.environ | {"PSYTRANS_PROFILE": "1", "PSYTRANS_OFFLOAD": "always"}
    with (tmp_path / "run.log").open("w") as log:
        program = next(tmp_path.glob("*/program"))
        subprocess.run(program, env=settings, stdout=log, stderr=log, check=True, timeout=120)
    script = """click(one("[href='#f1-times']")); click(one(".times a"));
        return [seen(one("#f1-k0")), texts("#f1-k0 .chip")[1]];"""
    is_seen, time = browse(tmp_path, found.html(profile=tmp_path / "run.log"), script)
    assert is_seen
    assert re.fullmatch(r"[\d.]+ m?s in 2 launches", time)
