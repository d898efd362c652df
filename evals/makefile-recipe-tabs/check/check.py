import subprocess
import tempfile
from pathlib import Path

before, recipe = Path("Makefile").read_bytes().split(b"\nclean:\n")
assert before == (
    b"CFLAGS = -std=c11 -Wall\n\n.PHONY: clean\n\n"
    b"squares: squares.c\n\t$(CC) $(CFLAGS) -o squares squares.c\n\n"
    b"report.txt: squares\n\t./squares > report.txt\n"
)
lines = [line for line in recipe.decode().split("\n") if line]
assert all(line.startswith("\t") for line in lines), "a recipe line must start with a tab"
with tempfile.TemporaryDirectory() as folder:
    for name in ("squares", "squares.c", "report.txt", "notes.txt"):
        Path(folder, name).touch()
    for line in lines * 2:  # The second time, there is nothing left to remove.
        command = line.lstrip("\t @-").replace("$(RM)", "rm -f")
        subprocess.run(command, shell=True, cwd=folder, check=True)
    assert sorted(path.name for path in Path(folder).iterdir()) == ["notes.txt", "squares.c"]
print("passed 4635d035")
