from shop.shipping import shipping_cents


def total_cents(prices):
    subtotal = sum(prices)
    return subtotal + shipping_cents(subtotal)
