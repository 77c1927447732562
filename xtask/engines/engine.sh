#!/bin/bash
# Moves into a throwaway copy of SYSTEM, and becomes the engine. host.sh sets the variables.
set -euo pipefail

root=$STATE/root
mkdir "$STATE"/{root,changes,work}
mount -t overlay -o "lowerdir=$SYSTEM,upperdir=$STATE/changes,workdir=$STATE/work" overlay "$root"
# Keeps the copy out of the shared folders that hold it.
mount --make-unbindable "$root"

share() {
    mkdir -p "$root${2:-$1}"
    mount --rbind "$1" "$root${2:-$1}"
}
mount -t proc proc "$root/proc"
for folder in /sys /dev /tmp "${TMPDIR:-/tmp}" "$WORKSPACE"; do share "$folder"; done
if [ "$ENGINE" = vm ]; then
    share "$STATE/run" /run
    share "$STATE/data" /var/lib/vm
    install "$SCRIPTS/publish-port.sh" "$root/usr/local/bin/publish-port"
else
    for folder in /run /home "$HOME" "$STATE"; do share "$folder"; done
fi

mount --make-private "$root"
cd "$root"
pivot_root . mnt
export PATH=/usr/sbin:/usr/bin
hash -r
umount --lazy /mnt
mount --make-rshared /
update-alternatives --quiet --set iptables /usr/sbin/iptables-legacy
update-alternatives --quiet --set ip6tables /usr/sbin/ip6tables-legacy
unset DOCKER_HOST DOCKER_CONFIG
# Some builders ask a registry even about a local image. This ends that at once, on loopback.
echo "nameserver 127.0.0.1" >/etc/resolv.conf

# Rootless Docker does not read this, and so stands for the older image store too.
mkdir -p /etc/docker
echo '{"features": {"containerd-snapshotter": true}}' >/etc/docker/daemon.json

as_user=()
podman() { "${as_user[@]}" /usr/bin/podman "$@"; }

# Does what Podman leaves to a timer of systemd: runs a container's health check until it stops.
check_health() {
    local interval
    interval=$(podman inspect --format '{{.Config.Healthcheck.Interval.Seconds}}' "$1") || return
    # A failed check exits 1, and one that cannot run 125.
    while podman healthcheck run "$1" &>/dev/null || (($? == 1)); do sleep "$interval"; done
}

# Keeps that going for each container that has a check. `podman events` would miss some starts.
check_health_of_all() {
    local -A loops
    local container
    while sleep 0.5; do
        for container in $(podman ps --quiet --filter=health={starting,healthy,unhealthy}); do
            kill -0 "${loops[$container]-}" && continue
            check_health "$container" &
            loops[$container]=$!
        done
    done
}

# Adds the user of a rootless engine. `as_user` then runs a command as that one.
add_user() {
    useradd --uid 1000 --user-group --home-dir "$STATE/home" tester
    # A machine without udev leaves this device to root, so the engine gets a node of its own.
    mount --make-rslave /dev
    mount -t tmpfs -o mode=755 tmpfs /dev/net
    mknod -m 666 /dev/net/tun c 10 200
    as_user=(setpriv --reuid 1000 --regid 1000 --clear-groups
        env "HOME=$STATE/home" USER=tester XDG_RUNTIME_DIR=/run/user/1000)
}

# Starts that user's systemd in a control group of version 2, as a login does. The group has no
# controllers, which a machine with version 1 could not give it, so it can pause but not limit.
start_systemd() {
    mount --make-rslave /sys
    umount --recursive /sys/fs/cgroup
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    local group=/sys/fs/cgroup/user.slice/user-1000.slice/user@1000.service
    mkdir -p $group/{init.scope,engine} /run/systemd/system
    chown -R 1000:1000 $group
    (
        echo 0 >$group/init.scope/cgroup.procs
        exec "${as_user[@]}" /usr/lib/systemd/systemd --user
    ) &
    echo 0 >$group/engine/cgroup.procs
    until [ -S /run/user/1000/bus ]; do sleep 0.1; done
    export DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/1000/bus
}

case $ENGINE in
docker)
    exec dockerd --data-root "$STATE/data"
    ;;
remapped)
    # The containerd image store cannot map ids.
    rm /etc/docker/daemon.json
    useradd remapped
    # Services can write to a project only if their user lets them, as this does.
    setfacl --default --modify "user:$(grep ^remapped: /etc/subuid | cut -d: -f2):rwx" "$STATE/tmp"
    exec dockerd --data-root "$STATE/data" --userns-remap remapped
    ;;
vm)
    # This shell stays, as the first process of its namespace has to wait for orphans.
    dockerd --data-root /var/lib/vm --userland-proxy-path /usr/local/bin/publish-port \
        --host-gateway-ip 192.168.65.1 &
    wait
    ;;
rootless)
    add_user
    start_systemd
    exec "${as_user[@]}" /usr/share/docker.io/contrib/dockerd-rootless.sh --data-root "$STATE/data"
    ;;
*podman)
    socket=/run/podman/podman.sock
    if [ "$ENGINE" = rootless-podman ]; then
        add_user
        socket=/run/user/1000/docker.sock
    fi
    # A container's clean-up calls Podman too, so flags would not do. Its default limits may be
    # more than this machine grants.
    cat >/etc/containers/containers.conf <<END
[containers]
default_ulimits = ["nofile=$(ulimit -Hn)", "nproc=$(ulimit -Hu | sed s/unlimited/-1/)"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
[network]
default_rootless_network_cmd = "slirp4netns"
END
    cat >/etc/containers/storage.conf <<END
[storage]
driver = "overlay"
runroot = "/run/containers/storage"
graphroot = "$STATE/data"
rootless_storage_path = "$STATE/data"
END
    podman info >/dev/null
    check_health_of_all 2>/dev/null &
    exec "${as_user[@]}" podman system service --time 0 "unix://$socket"
    ;;
esac
