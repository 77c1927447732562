"""Orders. Placing one takes from the stock, and cancelling it gives back."""

from .routing import Request, Row, route
from .stores import one, rows


@route("GET", "/orders")
def index(_: Request) -> list[Row]:
    return rows("SELECT * FROM orders ORDER BY id")


@route("POST", "/orders")
def place(request: Request) -> Row:
    sql = """WITH taken AS (UPDATE products SET stock = stock - %s WHERE id = %s RETURNING *)
             INSERT INTO orders (customer_id, product_id, quantity, total_cents)
             SELECT %s, id, %s, %s * price_cents FROM taken RETURNING *"""
    customer, product = request.required("customer_id", int), request.required("product_id", int)
    quantity = request.required("quantity", int)
    return one("product", sql, quantity, product, customer, quantity, quantity)


@route("GET", "/orders/{}")
def show(_: Request, order: int) -> Row:
    return one("order", "SELECT * FROM orders WHERE id = %s", order)


@route("DELETE", "/orders/{}")
def cancel(_: Request, order: int) -> Row:
    sql = """WITH gone AS (DELETE FROM orders WHERE id = %s RETURNING *)
             UPDATE products SET stock = stock + gone.quantity
             FROM gone WHERE products.id = gone.product_id RETURNING gone.*"""
    return one("order", sql, order)
