"""A click program with a narrow page, an alias and a second heading."""

import os
from pathlib import Path

import click
from click_tree import print_tree

LONG = "Erstellt eine Bestellung und list zeigt sie danach an, remove entfernt sie später wieder"


class Sectioned(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, {"o": "orders"}.get(cmd_name, cmd_name))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in [("Commands", ["orders", "help"]), ("Wartung", ["purge"])]:
            with formatter.section(heading):
                formatter.write_dl([(name, LONG) for name in names])


def ran(**_: object) -> None:
    Path("ran").touch()


def leaf(name: str, *params: click.Parameter, hidden: bool = False) -> click.Command:
    epilog = "\b\nExamples:\n  list   shows them"
    return click.Command(
        name, callback=ran, params=list(params), short_help=LONG, epilog=epilog, hidden=hidden
    )


add = leaf(
    "add",
    click.Argument(["command"]),
    click.Option(["-q", "--quantity"], help="how many of them, which was once given with --retired"),
    click.Option(["--gift/--no-gift"]),
    click.Option(["-x"], is_flag=True),
)
lines = click.Group("lines", [leaf("show"), leaf("recalculate-every-total-of-every-order")])
orders = click.Group("orders", [add, leaf("list"), lines], help="注文。\n\n\b\nCommands:\n  imaginary  no")
root = Sectioned(
    "shop",
    [orders, leaf("purge"), leaf("help"), leaf("internal", hidden=True)],
    context_settings={"terminal_width": 50},
)

if os.environ.get("PRINT_TREE"):
    print_tree(root)
else:
    root()
