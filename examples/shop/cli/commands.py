"""The commands. A function's positional parameters are arguments, and the others are flags."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from api import administer, call, send

Row = dict[str, Any]
Command = Callable[..., object]

GROUPS: dict[str, str] = {
    "customers": "Who buys",
    "products": "What is for sale",
    "products image": "A product's picture",
    "cart": "What a customer means to buy",
    "orders": "What was bought",
    "invoices": "What was billed; none can be changed or deleted",
    "admin": "Wipe data; needs APP_SECRET",
}
COMMANDS: dict[str, Command] = {}


def command(path: str) -> Callable[[Command], Command]:
    return lambda function: COMMANDS.setdefault(path, function)


@command("health")
def health() -> object:
    """Say whether the shop is up, and which environment it is"""
    return call("GET", "/health")


@command("stats")
def stats() -> object:
    """Show the number of orders and the revenue"""
    return call("GET", "/stats")


@command("export")
def export() -> object:
    """Print every record, and the number of pictures and carts"""
    tables = ("customers", "products", "orders", "invoices")
    return call("GET", "/inventory") | {table: call("GET", f"/{table}") for table in tables}


@command("customers list")
def list_customers(*, search: str = "") -> object:
    """List customers"""
    return [row for row in call("GET", "/customers") if search in row["name"]]


@command("customers show")
def show_customer(customer: int) -> object:
    """Show a customer"""
    return call("GET", f"/customers/{customer}")


@command("customers add")
def add_customer(name: str, *, email: str) -> object:
    """Add a customer"""
    return call("POST", "/customers", name=name, email=email)


@command("customers update")
def update_customer(customer: int, *, name: str | None = None, email: str | None = None) -> object:
    """Change a customer's name or address"""
    return call("PATCH", f"/customers/{customer}", name=name, email=email)


@command("customers remove")
def remove_customer(customer: int) -> object:
    """Remove a customer who has no orders"""
    return call("DELETE", f"/customers/{customer}")


@command("products list")
def list_products(*, search: str = "") -> object:
    """List products"""
    return [row for row in call("GET", "/products") if search in row["name"]]


@command("products show")
def show_product(product: int) -> object:
    """Show a product"""
    return call("GET", f"/products/{product}")


@command("products add")
def add_product(name: str, *, price_cents: int, stock: int = 0) -> object:
    """Add a product"""
    return call("POST", "/products", name=name, price_cents=price_cents, stock=stock)


@command("products update")
def update_product(
    product: int, *, price_cents: int | None = None, stock: int | None = None
) -> object:
    """Change a product's price or stock"""
    return call("PATCH", f"/products/{product}", price_cents=price_cents, stock=stock)


@command("products remove")
def remove_product(product: int) -> object:
    """Remove a product that is not on order"""
    return call("DELETE", f"/products/{product}")


@command("products image upload")
def upload_image(product: int, file: Path) -> object:
    """Set the picture from a PNG file"""
    return json.loads(send("PUT", f"/products/{product}/image", file.read_bytes()))


@command("products image info")
def describe_image(product: int) -> object:
    """Show the picture's size"""
    png = send("GET", f"/products/{product}/image")
    width, height = (int.from_bytes(png[start : start + 4], "big") for start in (16, 20))
    return {"bytes": len(png), "width": width, "height": height}


@command("cart show")
def show_cart(customer: int) -> object:
    """Show a customer's cart"""
    return call("GET", f"/customers/{customer}/cart")


@command("cart add")
def add_to_cart(customer: int, product: int, *, quantity: int = 1) -> object:
    """Put a product in a cart"""
    return call("POST", f"/customers/{customer}/cart", product_id=product, quantity=quantity)


@command("cart clear")
def clear_cart(customer: int) -> object:
    """Empty a cart"""
    return call("DELETE", f"/customers/{customer}/cart")


@command("orders list")
def list_orders(*, customer: int | None = None) -> object:
    """List orders, with the name of who placed each"""
    orders: list[Row] = call("GET", "/orders")
    names = {row["id"]: row["name"] for row in call("GET", "/customers")}
    return [
        order | {"customer": names.get(order["customer_id"])}
        for order in orders
        if customer in (None, order["customer_id"])
    ]


@command("orders show")
def show_order(order: int) -> object:
    """Show an order"""
    return call("GET", f"/orders/{order}")


@command("orders place")
def place_order(customer: int, product: int, *, quantity: int = 1) -> object:
    """Place an order, which takes from the stock"""
    return call("POST", "/orders", customer_id=customer, product_id=product, quantity=quantity)


@command("orders cancel")
def cancel_order(order: int) -> object:
    """Cancel an order, which gives back to the stock"""
    return call("DELETE", f"/orders/{order}")


@command("invoices list")
def list_invoices() -> object:
    """List invoices"""
    return call("GET", "/invoices")


@command("invoices show")
def show_invoice(invoice: int) -> object:
    """Show an invoice"""
    return call("GET", f"/invoices/{invoice}")


@command("invoices issue")
def issue_invoice(order: int) -> object:
    """Bill an order"""
    return call("POST", "/invoices", order_id=order)


@command("admin flush")
def flush() -> object:
    """Empty every cart"""
    return administer("/admin/flush")


@command("admin reset")
def reset() -> object:
    """Delete everything"""
    return administer("/admin/reset")
