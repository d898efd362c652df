import sqlite3
from pathlib import Path

db = sqlite3.connect(":memory:")
db.executescript(Path("schema.sql").read_text())
db.executescript("""
INSERT INTO customers VALUES (1, 'Mill'), (2, 'Dairy'), (3, 'Bakery'), (4, 'Mill');
INSERT INTO orders VALUES (1, 1, 'paid', 200), (2, 1, 'paid', 200), (3, 1, 'cancelled', 900),
    (4, 2, 'open', 50), (5, 4, 'paid', 700);
""")
totals = db.execute(Path("reports/customer_totals.sql").read_text())
assert [column[0] for column in totals.description] == ["name", "paid_orders", "total_cents"]
assert totals.fetchall() == [("Mill", 1, 700), ("Mill", 2, 400), ("Bakery", 0, 0), ("Dairy", 0, 0)]
assert db.execute(Path("reports/open_orders.sql").read_text()).fetchall() == [("Dairy", 50)]
print("passed f39a5889")
