from inventory import Inventory
from orders import place

stock = Inventory()
stock.receive("bolt", 5)
stock.receive("nut", 2)
for short, quantity in (("nut", 3), ("washer", 1), ("bolt", 3)):
    assert place(stock, [("bolt", 3), (short, quantity)]) == f"out of {short}"
    assert stock.counts == {"bolt": 5, "nut": 2}, stock.counts
assert place(stock, [("bolt", 2), ("nut", 1), ("bolt", 3)]) == "placed"
assert stock.counts == {"bolt": 0, "nut": 1}
print("passed c70874da")
