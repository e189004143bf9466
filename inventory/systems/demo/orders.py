"""Loads orders into an SQLite file, looks some up, and sums them."""

import argparse
import random
import sqlite3

ORDERS, CUSTOMERS, LOOKUPS = 3_000, 300, 300


def connect(settings: argparse.Namespace) -> sqlite3.Connection:
    database = sqlite3.connect("orders.db")
    database.execute(f"PRAGMA page_size = {settings.page_size}")
    database.execute(f"PRAGMA locking_mode = {settings.locking}")
    database.execute(f"PRAGMA journal_mode = {settings.journal}")
    database.execute(f"PRAGMA cache_size = -{settings.cache_kb}")
    database.execute(f"PRAGMA temp_store = {settings.temp_store}")
    database.execute("PRAGMA synchronous = off")  # or the disk's mood would be all that is measured
    database.execute("CREATE TABLE orders (customer INTEGER, cents INTEGER, note TEXT)")
    if settings.index:
        database.execute("CREATE INDEX by_customer ON orders (customer)")
    return database


def load(database: sqlite3.Connection, batch: int, bulk: bool) -> None:
    rng = random.Random(0)
    orders = [(rng.randrange(CUSTOMERS), n % 9973, f"order {n:040}") for n in range(ORDERS)]
    insert = "INSERT INTO orders VALUES (?, ?, ?)"
    for start in range(0, ORDERS, batch):
        with database:
            if bulk:
                database.executemany(insert, orders[start : start + batch])
            else:
                for order in orders[start : start + batch]:
                    database.execute(insert, order)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--journal", choices=["delete", "truncate", "persist", "memory", "wal", "off"])
    parser.add_argument("--locking", choices=["normal", "exclusive"])
    parser.add_argument("--temp-store", choices=["file", "memory"])
    for number in ("--page-size", "--cache-kb", "--batch"):
        parser.add_argument(number, type=int)
    for switch in ("--index", "--bulk"):
        parser.add_argument(switch, action="store_true")
    settings = parser.parse_args()

    database = connect(settings)
    load(database, settings.batch, settings.bulk)
    for customer in range(LOOKUPS):
        database.execute("SELECT sum(cents) FROM orders WHERE customer = ?", (customer,)).fetchone()
    totals = database.execute("SELECT cents / 100, count(DISTINCT note) FROM orders GROUP BY 1").fetchall()
    database.close()
    print(sum(count for _, count in totals), "orders")


if __name__ == "__main__":
    main()
