"""A project's `manage.py`: its rows are in db.sqlite3, and the newest only in the -wal file."""

import os
import sqlite3
import sys
import time


def main(command: str) -> None:
    database = sqlite3.connect("db.sqlite3", isolation_level=None, timeout=60)
    if command == "migrate":
        database.executescript(
            """pragma journal_mode = wal;
            create table if not exists people (name);
            create table if not exists counter as select 0 as count;"""
        )
    elif command == "list":
        assert database.execute("pragma integrity_check").fetchone() == ("ok",)
        print(*(name for (name,) in database.execute("select name from people")), end="")
    elif command == "work":
        database.execute("pragma synchronous = off")
        while os.path.exists("database.py"):
            database.execute("update counter set count = count + 1")
            time.sleep(0.005)
    else:
        database.execute("insert into people values (?)", [command])


main(sys.argv[1])
