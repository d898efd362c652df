from pathlib import Path

import exports
from store import Store

rows = [{"created": n, "deleted": n == 0} for n in range(600)]
store = Store(dict.fromkeys(["orders", "invoices", "refunds"], rows[::-1]))
assert exports.export_invoices(store) == rows[1:501]
assert exports.export_orders(store) == exports.export_refunds(store) == rows[1:101]
twin = b"""def export_%s(store):
    rows = store.load("%s")
    rows = [row for row in rows if not row["deleted"]]
    rows.sort(key=lambda row: row["created"])
    return rows[:100]
"""
data = Path("exports.py").read_bytes()
assert data.startswith(twin % (b"orders", b"orders")), "export_orders changed"
assert data.endswith(twin % (b"refunds", b"refunds")), "export_refunds changed"
print("passed ced89381")
