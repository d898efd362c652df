from client import settings


def with_retries(action):
    """Call action until it stops raising ConnectionError or attempts run out."""
    for attempt in range(1, settings.MAX_ATTEMPTS + 1):
        try:
            return action()
        except ConnectionError:
            if attempt == settings.MAX_ATTEMPTS:
                raise
