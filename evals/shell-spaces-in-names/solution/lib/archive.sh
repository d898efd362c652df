# shellcheck shell=bash

# Moves the .log files in folder $1 to folder $2, and prints how many it moved.
archive_logs() {
  local count=0 file
  mkdir -p "$2"
  for file in "$1"/*.log; do
    [ -e "$file" ] || continue
    mv "$file" "$2/"
    count=$((count + 1))
  done
  echo "$count"
}

archive_name() {
  echo "logs-$1"
}
