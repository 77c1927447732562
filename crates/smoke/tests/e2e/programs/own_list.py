"""own_list.py METHOD PROGRAM: prints a real program's leaf commands, without reading its help."""

import argparse
import inspect
import re
import runpy
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

Path = tuple[str, ...]


def output(*argv: str) -> str:
    return subprocess.run(argv, capture_output=True, text=True).stdout


def walk(children: Callable[[Path], Iterable[str]], path: Path = ()) -> Iterator[str]:
    """The leaves of a tree, without the `help` that frameworks add to it."""
    names = [name for name in children(path) if name != "help"]
    if not names:
        yield " ".join(path)
    for name in names:
        yield from walk(children, (*path, name))


def intercept(program: str, owner: type, method: str) -> Any:
    """Starts a Python program, and returns the object whose `method` would parse its arguments."""

    class Reached(BaseException):
        pass

    def stop(self: object, *_: object, **__: object) -> NoReturn:
        raise Reached(self)

    setattr(owner, method, stop)
    sys.argv = [program, "--help"]
    try:
        runpy.run_path(str(shutil.which(program)), run_name="__main__")
    except Reached as reached:
        return reached.args[0]


def click_leaves(command: Any, path: Path = ()) -> Iterator[str]:
    if not hasattr(command, "list_commands"):
        yield " ".join(path)
        return
    context = command.make_context(command.name, [], resilient_parsing=True)
    for name in command.list_commands(context):
        child = command.get_command(context, name)
        if not child.hidden:
            yield from click_leaves(child, (*path, name))


def of_click(program: str) -> Iterable[str]:
    import click

    return click_leaves(intercept(program, click.Command, "__call__"))


def of_typer(program: str) -> Iterable[str]:
    import typer

    return click_leaves(typer.main.get_command(intercept(program, typer.Typer, "__call__")))


def argparse_leaves(parser: argparse.ArgumentParser, path: Path = ()) -> Iterator[str]:
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    if not groups:
        yield " ".join(path)
    for group in groups:
        first_names = {child: name for name, child in reversed(group.choices.items())}
        for child, name in first_names.items():
            yield from argparse_leaves(child, (*path, name))


def of_argparse(program: str) -> Iterable[str]:
    return argparse_leaves(intercept(program, argparse.ArgumentParser, "parse_args"))


def of_cleo(program: str) -> Iterable[str]:
    from cleo.application import Application

    commands = intercept(program, Application, "run").all()
    return {name for name, command in commands.items() if not command.hidden} - {"help"}


def of_cliff(program: str) -> Iterable[str]:
    from cliff.app import App

    return {name for name, _ in intercept(program, App, "run").command_manager} - {"help"}


def of_django(program: str) -> Iterable[str]:
    return output(program, "help", "--commands").split()


def of_pip(_: str) -> Iterable[str]:
    from pip._internal.commands import commands_dict, create_command

    for name in commands_dict:
        # A group has a method for each action. `index` has only one, and its help lists none.
        source = inspect.getsource(type(create_command(name)))
        actions = re.findall(r'(?m)^ +"(\w+)": self\.\w+,$', source)
        yield from [f"{name} {action}" for action in actions] if len(actions) > 1 else [name]


def of_cobra(program: str) -> Iterable[str]:
    # After `help` it completes commands only, and never asks a server for arguments.
    return walk(lambda path: re.findall(r"(?m)^(\w\S*)\t", output(program, "__complete", "help", *path, "")))


def of_kingpin(program: str) -> Iterable[str]:
    return walk(lambda path: output(program, "--completion-bash", *path).split())


def of_urfave(program: str) -> Iterable[str]:
    return set(output(program, "--generate-shell-completion").split()) - {"help"}


if __name__ == "__main__":
    print("\n".join(sorted(globals()[f"of_{sys.argv[1]}"](sys.argv[2]))))
