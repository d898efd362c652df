from .constants import QUOTA_BYTES


def warning(used):
    if used <= QUOTA_BYTES:
        return None
    from .formatting import sizes

    return f"over quota by {sizes.human_size(used - QUOTA_BYTES)}"
