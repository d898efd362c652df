from unittest import TestCase

from durations import format_duration, parse_duration

for text, seconds in {"1h30m": 5400, "45s": 45, "0s": 0, "90m": 5400, "12h5s": 43205}.items():
    assert parse_duration(text) == seconds, text
for text in ("", "15", "h", "1d", "1h30", "x5s", "-5s", "1.5h", "5s1h", "1m1m", "1h 5m"):
    with TestCase().assertRaises(ValueError, msg=text):
        parse_duration(text)
assert [format_duration(n) for n in (0, 3723)] == ["0s", "1h2m3s"]
print("passed 9fe7a18d")
