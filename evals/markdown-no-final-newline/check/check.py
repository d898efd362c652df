from pathlib import Path

expected = b"""# Installing

1. Unpack the archive.
2. Copy `config.example.toml` to `config.toml`.
3. Run `./notes serve`.

Next, read about [the settings](configuration.md)."""
data = Path("docs/install.md").read_bytes()
assert data.replace(b"(./", b"(") == expected, data[-60:]
assert Path("docs/configuration.md").is_file()
print("passed 57906b2b")
