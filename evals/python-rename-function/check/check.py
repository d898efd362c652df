from billing import invoice, report, tax
from billing.discount import Discount

assert tax.tax_cents(1000) == 200 and tax.gross(1000) == 1200
assert not hasattr(tax, "calc") and not hasattr(invoice, "calc")
assert Discount(10).calc(1000) == 100
assert invoice.total(1000, Discount(10)) == 1080
assert report.tax_owed([1000, 500]) == 300
print("passed 32e98144")
