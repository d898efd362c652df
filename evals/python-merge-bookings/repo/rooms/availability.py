from rooms.spans import merge


def free_slots(bookings, opens=8, closes=18):
    slots = []
    cursor = opens
    for start, end in merge(bookings):
        if start > cursor:
            slots.append((cursor, start))
        cursor = end
    if cursor < closes:
        slots.append((cursor, closes))
    return slots
