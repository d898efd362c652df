from .constants import QUOTA_BYTES


def warning(used):
    if used <= QUOTA_BYTES:
        return None
    from . import helpers

    return f"over quota by {helpers.human_size(used - QUOTA_BYTES)}"
