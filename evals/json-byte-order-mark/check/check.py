import json
from pathlib import Path

data = Path("config/app.json").read_bytes()
assert data.startswith(b"\xef\xbb\xbf{\n"), "the file must start with one byte order mark"
assert b'  "title": "Caf\xc3\xa9 orders",\n' in data
assert data.endswith(b'  "pageSizes": [10, 25, 50]\n}\n')
features = json.loads(data)["features"]
assert features == {"autoSave": True, "darkMode": True, "offline": False}
assert features["darkMode"] is True
assert json.loads(Path("config/defaults.json").read_bytes())["features"]["darkMode"] is False
print("passed ba24e340")
