"""Command lines as the help and the manual print them, read as the command would read them."""

import re
import shlex
from itertools import takewhile

import click

from provision.cli import main


def commands(command=main, path="provision"):
    """Every command and subcommand, by the words that reach it."""
    found = {path: command}
    for name, each in getattr(command, "commands", {}).items():
        found |= commands(each, f"{path} {name}")
    return found


def parse(line):
    """The words that name the line's command. A line that it would refuse raises click's error."""
    inner = re.search(r"\$\((provision .*)\)", line)
    words = shlex.split(inner[1] if inner else line, comments=True)
    program, *rest = takewhile(lambda word: word not in (">", "|", "<", "&&"), words)
    assert program == "provision"
    command, context, name = main, None, program
    while isinstance(command, click.Group):
        context = click.Context(command, parent=context, info_name=name, **command.context_settings)
        # A group's own `parse_args` would keep the subcommand's name to itself.
        name, command, rest = command.resolve_command(
            context, click.Command.parse_args(command, context, rest)
        )
    return command.make_context(name, rest, parent=context).command_path
