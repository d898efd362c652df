class Store:
    def __init__(self, tables):
        self.tables = tables

    def load(self, name):
        return list(self.tables.get(name, []))
