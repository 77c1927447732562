#!/bin/sh
# The engine `vm` runs this for each published port. It listens in the engine's network, for the
# containers, and in the host's, as the one user there who has a route to them.
setpriv --pdeathsig TERM docker-proxy "$@" 3>/dev/null &
exec nsenter --net=/run/host-network \
    setpriv --reuid 65065 --inh-caps +net_bind_service --ambient-caps +net_bind_service \
    docker-proxy "$@"
