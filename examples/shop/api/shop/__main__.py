"""Serves the API on port 8000."""

import signal
import sys
from http.server import ThreadingHTTPServer

from . import admin, carts, customers, invoices, orders, products  # noqa: F401 (they add routes)
from .server import Handler

# A container's first process ignores every signal that it has no handler for.
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
ThreadingHTTPServer(("", 8000), Handler).serve_forever()
