from cleanup import run
from config import load

files = {"old.log": 40, "new.log": 1}
assert run(files, {}) == "would delete 1"
assert run(files, {"APP_DRY_RUN": "false"}) == "deleted 1" and files == {"new.log": 1}
for words, value in ((("true", "YES", "1"), True), (("False", "no", "0", ""), False)):
    for word in words:
        config = load({"APP_DRY_RUN": word, "APP_VERBOSE": word})
        assert config["dry_run"] == config["verbose"] == value, word
config = load({"APP_KEEP_DAYS": "7", "APP_LABEL": "No"})
assert config == {"dry_run": True, "verbose": False, "keep_days": 7, "label": "No"}
print("passed 5c3f67bc")
