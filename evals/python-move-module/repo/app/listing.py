from app.formatting.tables import row
from app.helpers import human_size


def describe(name, size):
    return row(name, human_size(size))
