from app.formatting.sizes import human_size
from app.formatting.tables import row


def describe(name, size):
    return row(name, human_size(size))
