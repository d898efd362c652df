from billing.tax import tax_cents


def total(net_cents, discount):
    net_cents -= discount.calc(net_cents)
    return net_cents + tax_cents(net_cents)
