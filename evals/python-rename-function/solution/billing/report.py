from billing import tax


def tax_owed(sales):
    return sum(map(tax.tax_cents, sales))
