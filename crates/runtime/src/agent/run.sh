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
# The watchdog has the mark as an argument. If there is none, berth was killed before it started one.
(
    exec >/dev/null 3>&-
    sleep 20 || exit
    for process in /proc/[0-9]*; do
        ! carries "$process/cmdline" "$BERTH_EXEC_MARK" || exit
    done
    trap '' PIPE
    echo 'berth: the command is killed, as its watchdog is not running' >>"/proc/$$/fd/3"
    signal_marked "$BERTH_EXEC_MARK" KILL
) &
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
