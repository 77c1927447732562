"""Invoices. Once issued, one can be neither changed nor deleted."""

from . import settings
from .routing import Request, Row, route
from .stores import one, rows


@route("GET", "/invoices")
def index(_: Request) -> list[Row]:
    return rows("SELECT * FROM invoices ORDER BY id")


@route("POST", "/invoices")
def issue(request: Request) -> Row:
    sql = """INSERT INTO invoices (order_id, billed_to, total_cents, currency)
             SELECT orders.id, customers.name, total_cents, %s
             FROM orders JOIN customers ON customers.id = customer_id
             WHERE orders.id = %s RETURNING *"""
    return one("order", sql, settings.CURRENCY, request.required("order_id", int))


@route("GET", "/invoices/{}")
def show(_: Request, invoice: int) -> Row:
    return one("invoice", "SELECT * FROM invoices WHERE id = %s", invoice)
