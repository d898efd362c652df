#!/usr/bin/env bash
set -eu
test -x bin/target
test "$(head -n 1 bin/target)" = '#!/usr/bin/env bash'
test "$(./bin/target)" = staging.example.com
test "$(./bin/target production)" = www.example.com
test "$(./bin/health-url staging)" = https://staging.example.com/health
status=0
./bin/target other 2> /dev/null || status=$?
test "$status" = 2
echo passed 29c3df30
