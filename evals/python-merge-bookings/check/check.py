from rooms.availability import free_slots
from rooms.spans import merge

assert free_slots([(9, 17), (10, 11)]) == [(8, 9), (17, 18)]
assert free_slots([]) == [(8, 18)]
bookings = [(14, 15), (9, 12), (10, 11), (12, 13)]
assert merge(bookings) == [(9, 13), (14, 15)]
assert bookings == [(14, 15), (9, 12), (10, 11), (12, 13)]
print("passed f459af1c")
