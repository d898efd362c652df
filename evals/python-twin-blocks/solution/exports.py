def export_orders(store):
    rows = store.load("orders")
    rows = [row for row in rows if not row["deleted"]]
    rows.sort(key=lambda row: row["created"])
    return rows[:100]


def export_invoices(store):
    rows = store.load("invoices")
    rows = [row for row in rows if not row["deleted"]]
    rows.sort(key=lambda row: row["created"])
    return rows[:500]


def export_refunds(store):
    rows = store.load("refunds")
    rows = [row for row in rows if not row["deleted"]]
    rows.sort(key=lambda row: row["created"])
    return rows[:100]
