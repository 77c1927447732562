"""A client for the shop's API, which SHOP_URL names."""

import json
import os
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

DEFAULT_URL = "http://127.0.0.1:18000"
TIMEOUT_SECONDS = 20


class ApiError(Exception):
    """The API refused a request, or could not be reached."""


def send(method: str, path: str, body: bytes | None = None, secret: str | None = None) -> bytes:
    url = os.environ.get("SHOP_URL", DEFAULT_URL).rstrip("/") + path
    headers = {"Authorization": f"Bearer {secret}"} if secret else {}
    try:
        with urlopen(Request(url, body, headers, method=method), timeout=TIMEOUT_SECONDS) as reply:
            return bytes(reply.read())
    except HTTPError as refusal:
        try:
            message = json.load(refusal)["error"]
        except (ValueError, KeyError, TypeError):
            message = f"{url} answered {refusal.code}"
        raise ApiError(message) from None
    except (OSError, ValueError, HTTPException) as error:
        raise ApiError(f"cannot reach {url}: {error}") from None


def call(method: str, path: str, **fields: object) -> Any:
    """Sends `fields` as JSON, and returns the JSON of the answer."""
    return json.loads(send(method, path, json.dumps(fields).encode() if fields else None))


def administer(path: str) -> Any:
    secret = os.environ.get("APP_SECRET")
    if not secret:
        raise ApiError("set APP_SECRET")
    return json.loads(send("POST", path, secret=secret))
