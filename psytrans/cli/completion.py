"""`psytrans completion`: Tab in a shell, answered from the commands' own parsers."""

import os
from argparse import Action, ArgumentParser
from collections.abc import Iterable
from importlib import import_module

import argcomplete
from argcomplete.completers import BaseCompleter, DirectoriesCompleter, FilesCompleter

from psytrans.cli import SUBCOMMANDS
from psytrans.cli.flags import Parser, generator_parser

_EXAMPLES = """examples:
  eval "$(psytrans completion bash)"    # in ~/.bashrc
  eval "$(psytrans completion zsh)"     # in ~/.zshrc, after compinit
  psytrans completion fish > ~/.config/fish/completions/psytrans.fish"""


def command_parser() -> Parser:
    parser = Parser(
        "psytrans completion",
        description="Print the code with which a shell completes psytrans's commands and flags.",
        epilog=_EXAMPLES,
    )
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    return parser


def main(arguments: list[str]) -> int:
    print(argcomplete.shellcode(["psytrans"], shell=command_parser().parse_args(arguments).shell))
    return 0


def complete() -> None:
    """Tell the shell what can follow the line that it has put in the environment."""
    line = os.environ["COMP_LINE"][: int(os.environ["COMP_POINT"])]
    _, _, _, (_, *earlier), _ = argcomplete.split_line(line)
    if earlier and earlier[0] in SUBCOMMANDS:
        own = import_module(f"psytrans.cli.{earlier[0]}").command_parser()
        parser = ArgumentParser("psytrans")
        parser.add_subparsers().add_parser(earlier[0], parents=[own], add_help=False)
    else:
        parser = generator_parser()
    paths = _Paths(() if earlier else SUBCOMMANDS)
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=paths)


class _Paths(BaseCompleter):
    """Folders for a flag that takes one; otherwise files, and any other words."""

    def __init__(self, others: Iterable[str]) -> None:
        self._others = others

    def __call__(self, *, prefix: str, action: Action, **_: object) -> Iterable[str]:
        if action.metavar == "DIR":
            return DirectoriesCompleter()(prefix)
        return [*FilesCompleter()(prefix), *self._others]
