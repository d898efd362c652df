from unittest.mock import Mock

from client import retry, settings

assert (settings.MAX_ATTEMPTS, settings.MAX_REDIRECTS, settings.TIMEOUT_SECONDS) == (5, 3, 30)
assert retry.with_retries(Mock(side_effect=[ConnectionError] * 4 + ["ok"])) == "ok"
print("passed c9ac2532")
