from billing.tax import calc


def total(net_cents, discount):
    net_cents -= discount.calc(net_cents)
    return net_cents + calc(net_cents)
