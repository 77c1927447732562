"""Products and their pictures. One that is on order cannot be removed."""

from http import HTTPStatus

from .routing import Refusal, Request, Row, route
from .stores import one, rows

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


@route("GET", "/products")
def index(_: Request) -> list[Row]:
    return rows("SELECT * FROM products ORDER BY id")


@route("POST", "/products")
def add(request: Request) -> Row:
    sql = "INSERT INTO products (name, price_cents, stock) VALUES (%s, %s, %s) RETURNING *"
    name, price = request.required("name", str), request.required("price_cents", int)
    return one("product", sql, name, price, request.optional("stock", int) or 0)


@route("GET", "/products/{}")
def show(_: Request, product: int) -> Row:
    return one("product", "SELECT * FROM products WHERE id = %s", product)


@route("PATCH", "/products/{}")
def update(request: Request, product: int) -> Row:
    sql = """UPDATE products
             SET price_cents = coalesce(%s, price_cents), stock = coalesce(%s, stock)
             WHERE id = %s RETURNING *"""
    price, stock = request.optional("price_cents", int), request.optional("stock", int)
    return one("product", sql, price, stock, product)


@route("DELETE", "/products/{}")
def remove(_: Request, product: int) -> Row:
    return one("product", "DELETE FROM products WHERE id = %s RETURNING *", product)


@route("PUT", "/products/{}/image")
def upload_image(request: Request, product: int) -> Row:
    if not request.body.startswith(PNG_SIGNATURE):
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "the image must be a PNG")
    sql = """INSERT INTO product_images SELECT id, %s FROM products WHERE id = %s
             ON CONFLICT (product_id) DO UPDATE SET png = excluded.png
             RETURNING product_id, length(png) AS bytes"""
    return one("product", sql, request.body, product)


@route("GET", "/products/{}/image")
def download_image(_: Request, product: int) -> bytes:
    row = one("image", "SELECT png FROM product_images WHERE product_id = %s", product)
    return bytes(row["png"])
