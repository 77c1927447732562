#!/bin/bash
# Usage: run.sh ENGINE SYSTEM STATE WORKSPACE BUILDX
#
# Runs host.sh in new namespaces, and removes STATE when that has ended. So an engine goes when the
# program that holds this one's standard input does, even if that is killed.
set -u
state=$3
# The control group of version 2 that a host may make for itself.
CGROUP=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)/${state##*/}
export CGROUP
unshare --mount --net --pid --fork --kill-child --mount-proc bash "${0%/*}/host.sh" "$@" <&0 &
echo $! >"$state/pid"
wait $!
status=$?
if [ -d "$CGROUP" ]; then find "$CGROUP" -depth -type d -delete; fi
rm -rf --one-file-system "$state"
exit $status
