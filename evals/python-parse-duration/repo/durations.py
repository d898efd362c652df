UNITS = (("h", 3600), ("m", 60), ("s", 1))


def format_duration(seconds):
    parts = []
    for suffix, size in UNITS:
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(f"{count}{suffix}")
    return "".join(parts) or "0s"
