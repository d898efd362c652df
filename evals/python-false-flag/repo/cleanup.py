from config import load


def run(files, environ):
    config = load(environ)
    old = [name for name, age in files.items() if age > config["keep_days"]]
    if config["dry_run"]:
        return f"would delete {len(old)}"
    for name in old:
        del files[name]
    return f"deleted {len(old)}"
