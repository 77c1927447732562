# Runs a command, and ends whatever it leaves behind. $1 is the umask, and the rest the command.
umask "$1"
shift
# pip, uv and others install programs there.
PATH=$PATH:$HOME/.local/bin
# Linux ignores this limit. It carries the run's mark through `env -i` and `setsid`.
ulimit -m $((BERTH_EXEC_MARK / 1024)) 2>/dev/null
# Signals to the group are for the command to answer. This shell outlives them, and keeps quiet.
trap : HUP INT QUIT TERM
exec 3>&2 2>/dev/null
(
    exec 2>&3 3>&-
    exec "$@"
)
code=$?
[ -z "$BERTH_CERTIFICATES" ] || rm -f "$BERTH_CERTIFICATES"
# A signal to the whole group is one that forking cannot outrun.
kill -TERM -$$
signal_marked "$BERTH_EXEC_MARK" KILL || kill -KILL -$$
exit $code
