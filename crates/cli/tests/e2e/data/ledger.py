"""Writes to a SQLite ledger until told to stop, or checks that its entries add up."""

import os
import sqlite3
import sys
import time


def write(db: sqlite3.Connection) -> None:
    db.executescript(
        "pragma journal_mode = wal; create table entries (amount); create table total as select 0 n"
    )
    while not os.path.exists("/tmp/enough"):
        with db:
            db.execute("insert into entries values (7)")
            db.execute("update total set n = n + 7")
        time.sleep(0.005)


def audit(db: sqlite3.Connection) -> None:
    assert db.execute("pragma integrity_check").fetchone() == ("ok",)
    print(*db.execute("select count(*), sum(amount) = (select n from total) from entries").fetchone())


{"write": write, "audit": audit}[sys.argv[1]](sqlite3.connect("/sqlite/ledger.db", timeout=60))
