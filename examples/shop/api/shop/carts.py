"""Each customer's cart, a Redis hash from product to quantity."""

from http import HTTPStatus

from . import customers, products
from .routing import Refusal, Request, Row, route
from .stores import cache


@route("GET", "/customers/{}/cart")
def show(request: Request, customer: int) -> Row:
    customers.show(request, customer)
    stored = cache.hgetall(f"cart:{customer}")
    items = [{"product_id": int(key), "quantity": int(value)} for key, value in stored.items()]
    return {"customer_id": customer, "items": items}


@route("POST", "/customers/{}/cart")
def add(request: Request, customer: int) -> Row:
    product, quantity = request.required("product_id", int), request.required("quantity", int)
    if quantity < 1:
        raise Refusal(HTTPStatus.BAD_REQUEST, "quantity must be at least 1")
    customers.show(request, customer)
    products.show(request, product)
    cache.hincrby(f"cart:{customer}", str(product), quantity)
    return show(request, customer)


@route("DELETE", "/customers/{}/cart")
def clear(request: Request, customer: int) -> Row:
    cache.delete(f"cart:{customer}")
    return show(request, customer)
