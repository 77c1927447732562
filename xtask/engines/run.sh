#!/bin/bash
# Usage: run.sh ENGINE SYSTEM STATE WORKSPACE BUILDX
#
# Runs host.sh in new namespaces, and removes STATE when that has ended. So an engine goes when the
# program that holds this one's standard input does, even if that is killed.
set -u
state=$3
unshare --mount --net --pid --fork --kill-child --mount-proc bash "${0%/*}/host.sh" "$@" <&0 &
echo $! >"$state/pid"
wait $!
status=$?
rm -rf --one-file-system "$state"
exit $status
