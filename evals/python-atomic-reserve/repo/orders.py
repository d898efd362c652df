from inventory import OutOfStock


def place(inventory, lines):
    try:
        inventory.reserve(lines)
    except OutOfStock as error:
        return f"out of {error}"
    return "placed"
