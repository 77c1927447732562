#!/bin/sh
# The engine `vm` runs this for each published port. It listens in the engine's network, for the
# containers, and in the host's, as the one user there who has a route to them. The first has that
# user too, or else the second could not take it along when it ends.
as_user="setpriv --reuid 65065 --inh-caps +net_bind_service --ambient-caps +net_bind_service"
$as_user --pdeathsig TERM docker-proxy "$@" 3>/dev/null &
exec nsenter --net=/run/host-network $as_user docker-proxy "$@"
