# shellcheck shell=bash
# Usage: bash rotate.sh FOLDER DATE
source "$(dirname "$0")/lib/archive.sh"

moved=$(archive_logs "$1" "$1/$(archive_name "$2")")
echo "archived $moved"
