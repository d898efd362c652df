from shop.checkout import total_cents
from shop.shipping import needs_freight, shipping_cents

assert [shipping_cents(n) for n in (100, 4999, 5000, 5001)] == [495, 495, 0, 0]
assert total_cents([2000, 3000]) == 5000
assert not needs_freight(20000) and needs_freight(20001)
print("passed f11ea360")
