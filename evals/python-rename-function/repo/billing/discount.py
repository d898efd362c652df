class Discount:
    def __init__(self, percent):
        self.percent = percent

    def calc(self, cents):
        return cents * self.percent // 100
