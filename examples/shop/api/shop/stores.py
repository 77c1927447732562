"""PostgreSQL and Redis. Each query connects anew, so either may be restarted at any time."""

from contextlib import closing
from http import HTTPStatus

import psycopg2
import redis
from psycopg2.extras import RealDictCursor

from . import settings
from .routing import Refusal, Row

cache: "redis.Redis[str]" = redis.Redis.from_url(settings.REDIS_URL, decode_responses=True)


def rows(sql: str, *values: object) -> list[Row]:
    """Runs one statement in a transaction of its own."""
    with closing(psycopg2.connect(settings.DATABASE_URL)) as connection:
        with connection, connection.cursor(cursor_factory=RealDictCursor) as cursor:
            cursor.execute(sql, values)
            return list(cursor) if cursor.description else []


def one(what: str, sql: str, *values: object) -> Row:
    """The statement's one row. Without it, the client is told that there is no such `what`."""
    for row in rows(sql, *values):
        return row
    raise Refusal(HTTPStatus.NOT_FOUND, f"no such {what}")
