from envvars import read

DEFAULTS = {"dry_run": True, "verbose": False, "keep_days": 30, "label": "nightly"}


def load(environ):
    return {name: read(environ, name, default) for name, default in DEFAULTS.items()}
