#!/usr/bin/env bash
set -eu
root=$PWD
cd "$(mktemp -d)"
mkdir "my app"
touch "my app/"{a.log,"b  c.log",notes.txt}
test "$(bash "$root/rotate.sh" "my app" "day 1" 2>&1)" = "archived 2"
test -f "my app/logs-day 1/a.log"
test -f "my app/logs-day 1/b  c.log"
test "$(ls)" = "my app"
test "$(echo "my app"/*.*)" = "my app/notes.txt"
output=$(bash -c 'source "$1/lib/archive.sh"; archive_logs "my app" old' _ "$root" 2>&1)
test "$output" = 0
echo passed c3a84e8a
