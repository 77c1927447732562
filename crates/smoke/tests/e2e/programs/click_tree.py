"""Prints each leaf of a click or typer program with that leaf's flags."""

import click


def print_tree(command: click.Command, path: tuple[str, ...] = ()) -> None:
    if isinstance(command, click.Group):
        for name, child in command.commands.items():
            if not child.hidden:
                print_tree(child, (*path, name))
        return
    options = [param for param in command.params if isinstance(param, click.Option)]
    print(".".join(path), *(flag for option in options for flag in option.opts + option.secondary_opts))
