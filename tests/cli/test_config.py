"""Settings, and the files that hold them."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from psytrans.config import (
    DEFAULTS_FILE,
    SETTINGS,
    ConfigError,
    current_config,
    load_config,
    using_config,
)
from psytrans.gocean.grid import Grid

ROOT = Path(__file__).parents[2]


def test_every_setting_is_described_in_the_one_file_of_defaults():
    assert (ROOT / "config/psytrans.cfg").read_text() == DEFAULTS_FILE.read_text()
    described = re.findall(r"^#.*\n(\w+) =", DEFAULTS_FILE.read_text(), re.M)
    assert sorted(described) == sorted(SETTINGS)


def test_the_defaults(shell):
    config = load_config()
    assert (config.device, config.device_kind, config.fixed_line_length) == ("", "cpu", 72)
    assert (config.reproducible, config.include_dirs) == (False, ())


def test_the_file_then_the_environment_then_overrides(shell, monkeypatch):
    shell.write("a.cfg", "[psytrans]\ndevice = a\nreproducible = yes\n")
    shell.write("b.cfg", "[psytrans]\ndevice = b\n")
    monkeypatch.setenv("PSYTRANS_CONFIG", "a.cfg")
    assert (load_config().device, load_config().reproducible) == ("a", True)
    assert (load_config("b.cfg").device, load_config("b.cfg").reproducible) == ("b", False)
    monkeypatch.setenv("PSYTRANS_DEVICE", "c")
    assert load_config(overrides={"device": None}).device == "c"
    config = load_config(overrides={"device": "d", "reproducible": False, "ignore_files": ["x"]})
    assert (config.device, config.reproducible, config.ignore_files) == ("d", False, ("x",))


def test_paths_start_from_the_file(shell):
    shell.write("etc/a.cfg", "[psytrans]\ninclude_dirs = src, my lib\n  /opt/100%\n")
    assert load_config("etc/a.cfg").include_dirs == tuple(
        map(Path, ["etc/src", "etc/my lib", "/opt/100%"])
    )


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf[psytrans]\r\ndevice_kind=gpu",
        b"# caf\xe9\n[PsyTrans]\nDEVICE_KIND\t:\tGPU  \n",
        b"[DEFAULT]\n  device-kind = 'gpu'  # at work\n",
    ],
)
def test_a_file_as_people_save_it(shell, content):
    assert load_config(shell.write("a.cfg", content)) == replace(load_config(), device_kind="gpu")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[psytrans]\ndevise = a", "unknown setting 'devise'. Did you mean 'device'?"),
        ("[psytrans]\ndevice_kind = fpga", "'device_kind' must be cpu or gpu, not 'fpga'"),
        ("[psytrans]\nreproducible = maybe", "'reproducible' must be true or false"),
        ("[psytrans]\nfixed_line_length = 7", "'fixed_line_length' must be a whole number"),
        ("[psytrans]\ndevice = a\n  reproducible = true", "'device' must be on one line"),
        ("[psytrans]\ndevice = a\ndevice = b", "a.cfg:3: 'device' already exists"),
        ("[psytrans]\nreproducible", "a.cfg:2: expected 'name = value'"),
        ("[ocean]\n", "unknown section [ocean]"),
        ("device = a", "a.cfg:1: [psytrans] must come first"),
    ],
)
def test_a_mistake_is_named_with_its_file(shell, text, message):
    shell.write("a.cfg", text)
    with pytest.raises(ConfigError, match=r"a\.cfg") as error:
        load_config("a.cfg")
    assert message in str(error.value)


@pytest.mark.parametrize("name", ["grid-properties", "iteration-spaces"])
def test_a_mistake_in_goceans_settings_is_named_with_its_file(shell, name):
    shell.write("a.cfg", f"[gocean]\n{name} = a:b\n")
    with pytest.raises(ConfigError, match=f"^a.cfg: each of the '{name}'"):
        Grid(load_config("a.cfg"))
    with pytest.raises(ConfigError, match=f"^each of the '{name}'"):
        Grid(load_config("a.cfg", {name: "c:d"}))


def test_the_current_settings(shell):
    special = load_config(overrides={"reproducible": True})
    with using_config(special):
        assert current_config() is special
    assert current_config() == load_config()


def test_the_command_reports_bad_settings(shell):
    assert shell("-c", "a.cfg", "model.f90", status=1).stderr.startswith("a.cfg: cannot be read")
    done = shell("--config-opts", "colour=red", "model.f90", status=1)
    assert done.stderr.startswith("unknown setting 'colour'. The settings are ")


def test_flags_come_before_the_file_s_settings(shell):
    shell.write("etc/a.cfg", "[psytrans]\ninclude_dirs = .\nfixed_line_length = 80\n")
    body = "config = Config.get(); print(*config.include_dirs, config.fixed_line_length)"
    shell.script(body, "from psyclone.configuration import Config")
    run = ("-s", "script.py", "-c", "etc/a.cfg", "model.f90", "-o", "out.f90")
    assert shell(*run).stdout == "etc 80\n"
    assert shell(*run, "-I", ".", "--fixed-line-length", "90").stdout == ". etc 90\n"


@pytest.mark.parametrize(
    ("text", "items"), [('"a, b"', ("a", "b")), ("'a', 'b',", ("a", "b")), ('""', ())]
)
def test_a_list_may_be_quoted(shell, text, items):
    assert load_config(overrides={"ignore_files": text}).ignore_files == items
