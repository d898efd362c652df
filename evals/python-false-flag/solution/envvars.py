def read(environ, name, default):
    """Read APP_NAME as a value of the same type as the default."""
    raw = environ.get("APP_" + name.upper())
    if raw is None:
        return default
    if isinstance(default, bool):
        return raw.lower() in ("true", "yes", "1")
    return type(default)(raw)
