#!/bin/sh
# Stands in for ibeam-engine. It announces a scripted model's address as its own, and keeps what
# the tests want to know in $FOLDER.
echo "$$ $IBEAM_ENGINE_KEY $*" >>"$FOLDER/starts"
echo "loading weights" >&2
echo "a line from a native library"
echo '{"event":"notice","message":"only small edits"}'
echo '{"event":"progress","label":"Downloading","done":1,"total":2}'
while [ -e "$FOLDER/hold" ]; do sleep 0.01; done
if [ -e "$FOLDER/fail" ]; then
    cat "$FOLDER/fail"
    exit 3
fi
printf '{"event":"ready","base_url":"%s","model":"tiny","context_tokens":8192,"parameters":%s}\n' \
    "$BASE_URL" 1700000000
[ -e "$FOLDER/deaf" ] && exec sleep 600
read -r _
