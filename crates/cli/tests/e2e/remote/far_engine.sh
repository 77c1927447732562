#!/bin/sh
# Usage: far_engine.sh FOLDER [FLAG...]
#
# Becomes a second engine, with its socket and its data in FOLDER. It is to run in new mount, network
# and process namespaces, and so touches nothing of the machine's engine or network. With the flags
# `--host fd://`, it also serves the listening socket that is its standard output.
set -e
folder=$1
shift
ip link set lo up
mount -t tmpfs tmpfs /run
# Older engines keep their id there.
[ ! -d /etc/docker ] || mount -t tmpfs tmpfs /etc/docker
mkdir -p "$folder/data"
mount -t tmpfs tmpfs "$folder/data"
sh -c 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@"' sh dockerd --host "unix://$folder/docker.sock" \
    --data-root "$folder/data" --storage-driver vfs --iptables=false --ip6tables=false "$@" \
    3>&1 >"$folder/log" 2>&1 &
# The test ends this input, and with it everything in the namespaces.
read -r _ || true
