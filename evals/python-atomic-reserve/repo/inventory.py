class OutOfStock(Exception):
    pass


class Inventory:
    def __init__(self):
        self.counts = {}

    def receive(self, item, quantity):
        self.counts[item] = self.counts.get(item, 0) + quantity

    def reserve(self, lines):
        """Take a list of (item, quantity) out of stock."""
        for item, quantity in lines:
            if self.counts.get(item, 0) < quantity:
                raise OutOfStock(item)
            self.counts[item] -= quantity
