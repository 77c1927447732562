"""The shop's command line. It prints JSON. Run it as `python3 cli`."""

import inspect
import json
import sys
from argparse import ArgumentParser
from typing import Any, get_args

from api import ApiError
from commands import COMMANDS, GROUPS, Command


def add_parameters(parser: ArgumentParser, function: Command) -> None:
    for name, parameter in inspect.signature(function).parameters.items():
        # `int | None` is an int that may be left out.
        kind, *_ = get_args(parameter.annotation) or [parameter.annotation]
        flag = "--" + name.replace("_", "-")
        if parameter.kind is not parameter.KEYWORD_ONLY:
            parser.add_argument(name, type=kind)
        elif parameter.default is parameter.empty:
            parser.add_argument(flag, type=kind, required=True)
        else:
            parser.add_argument(flag, type=kind, default=parameter.default)


def build_parser() -> ArgumentParser:
    root = ArgumentParser(prog="shop", description="Runs the shop whose API is at SHOP_URL.")
    groups: dict[str, Any] = {"": root.add_subparsers(required=True)}

    def add(path: str, summary: str | None) -> ArgumentParser:
        group, _, name = path.rpartition(" ")
        parser: ArgumentParser = groups[group].add_parser(name, help=summary, description=summary)
        return parser

    for path, summary in GROUPS.items():
        groups[path] = add(path, summary).add_subparsers(required=True)
    for path, function in COMMANDS.items():
        parser = add(path, function.__doc__)
        parser.set_defaults(function=function)
        add_parameters(parser, function)
    return root


def main() -> int:
    arguments = vars(build_parser().parse_args())
    try:
        print(json.dumps(arguments.pop("function")(**arguments), indent=2))
    except (ApiError, OSError) as error:
        print(json.dumps({"error": str(error)}), file=sys.stderr)
        return 1
    return 0


sys.exit(main())
