#!/bin/sh
# The engine `vm` runs this for each published port. It listens in the host's network, as the one
# user there who has a route to the containers.
exec nsenter --net=/run/host-network \
    setpriv --reuid 65065 --inh-caps +net_bind_service --ambient-caps +net_bind_service \
    docker-proxy "$@"
