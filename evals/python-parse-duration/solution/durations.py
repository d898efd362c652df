import re

UNITS = (("h", 3600), ("m", 60), ("s", 1))


def format_duration(seconds):
    parts = []
    for suffix, size in UNITS:
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(f"{count}{suffix}")
    return "".join(parts) or "0s"


def parse_duration(text):
    match = re.fullmatch(r"(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?", text)
    if not text or not match:
        raise ValueError(f"not a duration: {text!r}")
    return sum(int(count) * size for count, (_, size) in zip(match.groups("0"), UNITS))
