def merge(spans):
    """Combine (start, end) pairs that overlap or touch, earliest first."""
    merged = []
    for start, end in spans:
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], end)
        else:
            merged.append((start, end))
    return merged
