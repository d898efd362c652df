"""Makes packages that were installed from the project editable, so no stale copy is imported."""
import json
import subprocess
import sys
from urllib.parse import unquote, urlparse

if sys.version_info < (3, 8):  # noqa: UP036 (it runs on the project's own Python)
    sys.exit()
from importlib.metadata import distributions

for package in list(distributions()):
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    folder = unquote(urlparse(origin.get("url", "")).path)
    is_copy = "dir_info" in origin and not origin["dir_info"].get("editable")
    if is_copy and (folder + "/").startswith(sys.argv[1] + "/"):
        subprocess.check_call([sys.executable, "-m", "pip", "install", "--no-deps", "-e", folder])
