from pathlib import Path

from app import listing, quota
from app.formatting.sizes import human_size

assert not Path("app/helpers.py").exists()
assert [human_size(n) for n in (5, 2048, 3 << 30)] == ["5 B", "2 KiB", "3 GiB"]
assert listing.describe("a.txt", 2048) == "a.txt | 2 KiB"
assert quota.warning(0) is None
assert quota.warning(7 << 20) == "over quota by 2 MiB"
print("passed 22c77f12")
