RATE_PERCENT = 20


def calc(net_cents):
    return net_cents * RATE_PERCENT // 100


def gross(net_cents):
    return net_cents + calc(net_cents)
