from listing import render
from paging import page_count

assert [page_count(n, 10) for n in (0, 1, 10, 20, 21, 29)] == [0, 1, 1, 2, 3, 3]
assert page_count(7, 3) == 3
assert render(list(range(21)), 3) == "- 20\nPage 3 of 3"
print("passed d453ecb7")
