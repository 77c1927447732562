"""Turns HTTP into calls of the routes, and their results and errors into HTTP."""

import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

import psycopg2
import redis

from .routing import Refusal, Reply, Request, dispatch

MAX_BODY_BYTES = 1 << 20


class Handler(BaseHTTPRequestHandler):
    def serve(self) -> None:
        try:
            request = Request(self.read_body(), self.headers.get("Authorization", ""))
            self.send(HTTPStatus.OK, dispatch(self.command, urlsplit(self.path).path, request))
        except Refusal as refusal:
            self.refuse(refusal.status, refusal)
        except psycopg2.IntegrityError as error:
            self.refuse(HTTPStatus.CONFLICT, error)
        except (psycopg2.DataError, ValueError) as error:
            self.refuse(HTTPStatus.BAD_REQUEST, error)
        except (psycopg2.Error, redis.RedisError) as error:
            self.refuse(HTTPStatus.SERVICE_UNAVAILABLE, error)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def read_body(self) -> bytes:
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= MAX_BODY_BYTES:
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "the body is limited to 1 MiB")
        return self.rfile.read(length)

    def refuse(self, status: HTTPStatus, error: Exception) -> None:
        self.send(status, {"error": str(error).partition("\n")[0]})

    def send(self, status: HTTPStatus, reply: Reply) -> None:
        if isinstance(reply, bytes):
            content_type, body = "image/png", reply
        else:
            content_type, body = "application/json", json.dumps(reply).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
