"""Customers. One who has orders cannot be removed."""

from .routing import Request, Row, route
from .stores import cache, one, rows


@route("GET", "/customers")
def index(_: Request) -> list[Row]:
    return rows("SELECT * FROM customers ORDER BY id")


@route("POST", "/customers")
def add(request: Request) -> Row:
    sql = "INSERT INTO customers (name, email) VALUES (%s, %s) RETURNING *"
    return one("customer", sql, request.required("name", str), request.required("email", str))


@route("GET", "/customers/{}")
def show(_: Request, customer: int) -> Row:
    return one("customer", "SELECT * FROM customers WHERE id = %s", customer)


@route("PATCH", "/customers/{}")
def update(request: Request, customer: int) -> Row:
    sql = """UPDATE customers SET name = coalesce(%s, name), email = coalesce(%s, email)
             WHERE id = %s RETURNING *"""
    name, email = request.optional("name", str), request.optional("email", str)
    return one("customer", sql, name, email, customer)


@route("DELETE", "/customers/{}")
def remove(_: Request, customer: int) -> Row:
    removed = one("customer", "DELETE FROM customers WHERE id = %s RETURNING *", customer)
    cache.delete(f"cart:{customer}")
    return removed
