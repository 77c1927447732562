"""An argparse program with each way of listing commands, and choices that only look like them."""

import argparse
import os
from pathlib import Path

LONG = "Crea un pedido; después list lo muestra y remove lo elimina, 然后 就 完成 了"


def print_tree(parser: argparse.ArgumentParser, path: tuple[str, ...] = ()) -> None:
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    if not groups:
        print(".".join(path), *(flag for action in parser._actions for flag in action.option_strings))
    for group in groups:
        for name, child in group.choices.items():
            if child.prog.split()[-1] == name:
                print_tree(child, (*path, name))


os.environ["COLUMNS"] = "56"
root = argparse.ArgumentParser(prog="shop", description=LONG)
root.add_argument("--format", choices=["json", "csv"])
commands = root.add_subparsers()

orders = commands.add_parser("orders", aliases=["o"], help=LONG)
verbs = orders.add_subparsers(title="Acciones", description=LONG, metavar="VERBO")
add = verbs.add_parser("add", aliases=["new", "create"], help=LONG)
add.add_argument("size", choices=["small", "large"], nargs="+")
add.add_argument("-q", "--quantity", help="how many of them, once given with --retired instead")
add.add_argument("--gift", action=argparse.BooleanOptionalAction)
verbs.add_parser("recalculate-every-total-of-every-order", help=LONG)

undescribed = commands.add_parser("lines").add_subparsers()
undescribed.add_parser("show", aliases=["get"])
undescribed.add_parser("list")

unnamed = commands.add_parser("stock", help="").add_subparsers(title="commands", metavar="")
unnamed.add_parser("count", help=LONG)

passthrough = commands.add_parser("shell", help=LONG)
passthrough.add_argument("kind", choices=["sh", "psql"])
passthrough.add_argument("rest", nargs=argparse.REMAINDER)

if os.environ.get("PRINT_TREE"):
    print_tree(root)
else:
    root.parse_args()
    Path("ran").touch()
