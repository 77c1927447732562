#!/bin/bash
# Usage: host.sh ENGINE SYSTEM STATE WORKSPACE BUILDX
#
# The first process of a test host: mount, network and process namespaces in which ENGINE is the
# only engine. SYSTEM is a Debian root folder with the engines' programs, and STATE an empty folder.
# The clients are the machine's Docker and Compose, and the program BUILDX.
#
# It prints `ready` once the engine answers, and ends with its standard input. The kernel then ends
# all other processes of the host, and drops its mounts and networks.
set -euo pipefail
export ENGINE=$1 SYSTEM=$2 STATE=$3 WORKSPACE=$4
export SCRIPTS=${0%/*}
exec 3>&1 >&2

mkdir -p "$STATE"/{data,client/cli-plugins}
compose='{{range .ClientInfo.Plugins}}{{if eq .Name "compose"}}{{.Path}}{{end}}{{end}}'
cp "$(docker info --format "$compose")" "$5" "$STATE/client/cli-plugins"

# What a test mounts later must reach the engine.
mount --make-rshared /
# This hides the machine's own engine.
mount -t tmpfs -o mode=755 tmpfs /run

# The network has a default route, as a real one has, but it leads nowhere.
ip link set lo up
ip link add eth0 type veth peer name eth0-peer
ip address add 192.168.64.2/24 dev eth0
ip link set eth0-peer up
ip link set eth0 up
ip route add default via 192.168.64.1

variables=("BERTH_TEST_HOST=$STATE" "BERTH_TEST_ENGINE=$ENGINE" "DOCKER_CONFIG=$STATE/client")
as_user=()
namespaces=(--mount --propagation slave)
socket=/run/docker.sock

# Podman's socket has no BuildKit, which the tests' own calls of Compose must know.
if [[ $ENGINE = *podman ]]; then variables+=(DOCKER_BUILDKIT=0); fi

case $ENGINE in
rootless*)
    # The tests run as the engine's user, whose files are root's in a container.
    as_user=(setpriv --reuid 1000 --regid 1000 --clear-groups)
    socket=/run/user/1000/docker.sock
    variables+=("HOME=$STATE/home" USER=tester XDG_RUNTIME_DIR=/run/user/1000)
    # Root's own folders are closed to that user, and so is Cargo, which insta would ask.
    variables+=(PATH=/usr/local/bin:/usr/bin:/bin "INSTA_WORKSPACE_ROOT=$WORKSPACE")
    mkdir -p /run/user/1000 "$STATE"/{home,target-tmp} "$WORKSPACE/target/tmp"
    chown -R 1000:1000 /run/user/1000 "$STATE"/{client,data,home,target-tmp}
    mount --bind "$STATE/target-tmp" "$WORKSPACE/target/tmp"
    ;;&
rootless)
    mkdir "$CGROUP"
    echo $$ >"$CGROUP/cgroup.procs"
    namespaces+=(--cgroup)
    ;;
remapped)
    mkdir "$STATE/tmp"
    variables+=("TMPDIR=$STATE/tmp")
    ;;
podman)
    socket=/run/podman/podman.sock
    mkdir /run/podman
    ;;
vm)
    ip netns add vm
    ip link add vm0 type veth peer name eth0 netns vm
    ip address add 192.168.65.1/24 dev vm0
    ip link set vm0 up
    ip -n vm address add 192.168.65.2/24 dev eth0
    ip -n vm link set lo up
    ip -n vm link set eth0 up
    ip -n vm route add default via 192.168.65.1
    # Only the user of publish-port.sh has a route to the containers.
    ip route add default via 192.168.65.2 table 65
    ip rule add uidrange 65065-65065 table 65
    mkdir "$STATE/run"
    touch "$STATE/run/host-network"
    mount --bind /proc/self/ns/net "$STATE/run/host-network"
    ln -s "$STATE/run/docker.sock" $socket
    namespaces+=(--pid --fork nsenter --net=/run/netns/vm)
    ;;
esac

# Compose files mount the engine's socket by this name.
if [ $socket != /run/docker.sock ]; then ln -s $socket /run/docker.sock; fi

export DOCKER_HOST=unix://$socket DOCKER_CONFIG=$STATE/client
unset DOCKER_CONTEXT DOCKER_TLS_VERIFY
# enter.sh runs its command behind these words.
printf '%s\0' "${as_user[@]}" env -u DOCKER_CONTEXT -u DOCKER_TLS_VERIFY -u DOCKER_BUILDKIT \
    -u BERTH_COMPOSE "DOCKER_HOST=$DOCKER_HOST" "${variables[@]}" >"$STATE/prefix"

unshare "${namespaces[@]}" bash "$SCRIPTS/engine.sh" </dev/null >"$STATE/engine.log" 2>&1 3>&- &
until docker version &>/dev/null; do
    if ! kill -0 $! 2>/dev/null || ((SECONDS > 180)); then
        tail -n 20 "$STATE/engine.log"
        exit 1
    fi
    sleep 0.2
done
# Its group may use it, as under systemd.
if [ "$ENGINE" = podman ]; then chmod g+rw $socket; fi
if [ "$ENGINE" = vm ]; then
    rm $socket
    touch $socket
    mount --bind "$STATE/run/docker.sock" $socket
fi

echo ready >&3
while read -r; do :; done

# A paused container cannot be killed, and each container has control groups on the machine.
docker ps --quiet --filter status=paused | xargs -r docker unpause >/dev/null || true
docker ps --quiet --all | xargs -r timeout 120 docker rm --force >/dev/null || true
