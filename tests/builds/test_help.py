"""Every command's --help, and completion in the real shells."""

import re
import shlex
from importlib import import_module

import pytest

from psytrans.cli import SUBCOMMANDS
from psytrans.cli.flags import generator_parser

COMMANDS = ["psytrans", "psytransfc", *(f"psytrans {name}" for name in SUBCOMMANDS)]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_that_the_parser_takes(site, command):
    examples = re.search(r"^examples?:\n((?:  .*\n)+)", site(f"{command} --help"), re.M)
    uses = re.findall(rf"\b{command}\b([^)>#\n]*)", examples[1])
    assert uses
    if command != "psytransfc":
        name = command.partition(" ")[2]
        make = import_module(f"psytrans.cli.{name}").command_parser if name else generator_parser
        for use in uses:
            make().parse_intermixed_args(shlex.split(use))


ASK = {
    "bash": """
        eval "$(psytrans completion bash)"
        COMP_LINE=$1 COMP_POINT=${#1} COMP_TYPE=9
        $(complete -p psytrans | sed 's/.*-F \\([^ ]*\\).*/\\1/') psytrans 2>/dev/null
        printf '%s\\n' "${COMPREPLY[@]}"
        """,
    "fish": """
        psytrans completion fish | source
        complete --do-complete $argv[1] | cut -f1
        """,
}


@pytest.mark.parametrize("shell", ASK)
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("psytrans t", {"tune", "two.py"}),
        ("psytrans --openmp t", {"two.py"}),
        ("psytrans --open", {"--opencl", "--openmp"}),
        ("psytrans two.py --device-kind ", {"cpu", "gpu"}),
        ("psytrans verify -I i", {"include/"}),
        ("psytrans verify --no-b", {"--no-bisect"}),
    ],
)
def test_a_shell_completes(site, shell, line, offered):
    site.write("include/a.inc", "")
    site.write("ask", ASK[shell])
    assert set(site(f"{shell} ask '{line}'", HOME=str(site.folder / "home")).split()) == offered


def test_zsh_completes_at_a_terminal(site):
    site.write(
        "ask",
        """
        zmodload zsh/zpty
        zpty terminal zsh -f -i
        zpty -w terminal 'bindkey -e; autoload compinit; compinit -uD'
        zpty -w terminal 'eval "$(psytrans completion zsh)"'
        zpty -w terminal $'psytrans veri\\t--no-b\\ttw\\t\\C-aecho > typed '
        zpty -w terminal exit
        zpty -r terminal > /dev/null
        """,
    )
    assert site("zsh -f ask; cat typed", TERM="vt100") == "psytrans verify --no-bisect two.py\n"
