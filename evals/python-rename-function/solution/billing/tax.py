RATE_PERCENT = 20


def tax_cents(net_cents):
    return net_cents * RATE_PERCENT // 100


def gross(net_cents):
    return net_cents + tax_cents(net_cents)
