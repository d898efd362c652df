FREE_FROM_CENTS = 5000
FLAT_RATE_CENTS = 495
PARCEL_LIMIT_GRAMS = 20000


def shipping_cents(subtotal_cents):
    if subtotal_cents > FREE_FROM_CENTS:
        return 0
    return FLAT_RATE_CENTS


def needs_freight(grams):
    return grams > PARCEL_LIMIT_GRAMS
