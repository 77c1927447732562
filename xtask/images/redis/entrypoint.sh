#!/bin/sh
# Starts Redis the way the official image does: not as root, and open to other containers.
set -eu

case "${1:-}" in -* | *.conf) set -- redis-server "$@" ;; esac
[ "${1:-}" = redis-server ] || exec "$@"

set -- "$@" --protected-mode no
if [ "$(id -u)" = 0 ]; then
    find . ! -user redis -exec chown -h redis:redis {} +
    exec chroot --userspec=redis:redis --skip-chdir / "$@"
fi
exec "$@"
