"""A typer program, drawn by Rich in several panels."""

import os
from pathlib import Path
from typing import Annotated

import typer
import typer.rich_utils
from click_tree import print_tree

LONG = "注文を作成します。 " + "Crée une commande, puis list la montre et remove la retire. " * 3

typer.rich_utils.MAX_WIDTH = 90
root = typer.Typer(help="Runs a shop.", epilog="See the manual for more.")
orders = typer.Typer(help=LONG)
lines = typer.Typer()
root.add_typer(orders, name="orders")
orders.add_typer(lines, name="lines", rich_help_panel="Détails")


@orders.command(help=LONG)
def add(
    command: Annotated[str, typer.Argument(help=LONG)],
    quantity: Annotated[int, typer.Option("--quantity", "-q", help="--retired " * 12)],
    note: Annotated[str, typer.Argument(rich_help_panel="Extras")] = "",
    gift: Annotated[bool, typer.Option(rich_help_panel="Wrapping")] = False,
    exact: Annotated[bool, typer.Option("-x")] = False,
) -> None:
    Path("ran").touch()


@orders.command("list")
@lines.command("show")
@lines.command("recalculate-every-total", deprecated=True)
@root.command("purge", help=LONG, rich_help_panel="Danger zone")
@root.command("internal", hidden=True)
def ran() -> None:
    Path("ran").touch()


if os.environ.get("PRINT_TREE"):
    print_tree(typer.main.get_command(root))
else:
    root()
