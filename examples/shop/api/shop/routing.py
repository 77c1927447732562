"""Requests, errors, and the table that maps a method and a path to a function."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeVar

Row = dict[str, Any]
Reply = Row | list[Row] | bytes
Endpoint = Callable[..., Reply]
E = TypeVar("E", bound=Endpoint)
T = TypeVar("T")


class Refusal(Exception):
    """A request that cannot be served. The client sees the message."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Request:
    body: bytes
    authorization: str

    def optional(self, name: str, kind: type[T]) -> T | None:
        """A field of the JSON body, if it is there."""
        try:
            value = json.loads(self.body).get(name)
        except (ValueError, AttributeError):
            raise Refusal(HTTPStatus.BAD_REQUEST, "the body must be a JSON object") from None
        if value is None or type(value) is kind:
            return value
        raise Refusal(HTTPStatus.BAD_REQUEST, f"{name} must be of type {kind.__name__}")

    def required(self, name: str, kind: type[T]) -> T:
        value = self.optional(name, kind)
        if value is None:
            raise Refusal(HTTPStatus.BAD_REQUEST, f"{name} is required")
        return value


_routes: list[tuple[str, re.Pattern[str], Endpoint]] = []


def route(method: str, path: str) -> Callable[[E], E]:
    """Registers a function. Each `{}` in the path is a number, passed after the request."""

    def register(endpoint: E) -> E:
        _routes.append((method, re.compile(path.replace("{}", "([0-9]{1,9})")), endpoint))
        return endpoint

    return register


def dispatch(method: str, path: str, request: Request) -> Reply:
    known = False
    for its_method, pattern, endpoint in _routes:
        if match := pattern.fullmatch(path):
            if its_method == method:
                return endpoint(request, *map(int, match.groups()))
            known = True
    if known:
        raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, f"{path} does not allow {method}")
    raise Refusal(HTTPStatus.NOT_FOUND, f"there is no {path}")
