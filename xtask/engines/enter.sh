#!/bin/bash
# Usage: enter.sh STATE COMMAND...
#
# Runs a command on the test host whose folder is STATE, in the current folder.
set -euo pipefail
state=$1
shift
mapfile -d '' prefix <"$state/prefix"
host=/proc/$(<"$state/pid")/ns
exec nsenter --mount="$host/mnt" --net="$host/net" --pid="$host/pid_for_children" \
    env --chdir "$PWD" "${prefix[@]}" "$@"
