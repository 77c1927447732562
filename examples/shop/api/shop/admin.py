"""The shop as a whole: its health, its totals, and the operations that wipe it."""

import hmac
from http import HTTPStatus

from . import settings
from .routing import Refusal, Request, Row, route
from .stores import cache, one, rows

TABLES = ("customers", "products", "product_images", "orders", "invoices")


@route("GET", "/health")
def health(_: Request) -> Row:
    rows("SELECT FROM customers LIMIT 1")
    cache.ping()
    return {"status": "ok", "name": settings.NAME, "environment": settings.ENVIRONMENT}


@route("GET", "/stats")
def stats(_: Request) -> Row:
    sql = "SELECT count(*) AS orders, coalesce(sum(total_cents), 0) AS revenue_cents FROM orders"
    return one("orders", sql) | {"currency": settings.CURRENCY}


@route("GET", "/inventory")
def inventory(_: Request) -> Row:
    """How many there are of everything that the shop stores."""
    counts = ", ".join(f"(SELECT count(*) FROM {table}) AS {table}" for table in TABLES)
    return one("tables", f"SELECT {counts}") | {"carts": cache.dbsize()}


@route("POST", "/admin/reset")
def reset(request: Request) -> Row:
    authorize(request)
    rows(f"TRUNCATE {', '.join(TABLES)} RESTART IDENTITY")
    return flush(request)


@route("POST", "/admin/flush")
def flush(request: Request) -> Row:
    authorize(request)
    cache.flushdb()
    return inventory(request)


def authorize(request: Request) -> None:
    expected = f"Bearer {settings.SECRET}"
    if not hmac.compare_digest(request.authorization.encode(), expected.encode()):
        raise Refusal(HTTPStatus.UNAUTHORIZED, "send APP_SECRET as a bearer token")
