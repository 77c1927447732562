# signal_marked MARK SIGNAL: signals every process that carries MARK, with its process group.
# KILL is repeated until none is left. Only built-ins are used, so it works at the process limit.
carries() {
    while read -r line || [ -n "$line" ]; do
        case $line in
            *"$2"*) return 0 ;;
            'Max resident set'*) break ;;
        esac
    done <"$1"
    return 1
}

signal_marked() {
    mark=$1 signal=$2 round=0
    # In a subshell, that is not $$.
    read -r own_id _ </proc/self/stat
    while [ $((round += 1)) -le 200 ]; do
        targets=' '
        for process in /proc/[0-9]*; do
            pid=${process#/proc/}
            [ "$pid" != $$ ] && [ "$pid" != "$own_id" ] || continue
            carries "$process/limits" "$mark" || carries "$process/environ" "$mark" || continue
            read -r stat <"$process/stat" || continue
            # After the name come the state, the parent and the group.
            set -- ${stat##*) }
            [ "$1" != Z ] || continue
            if [ "$3" -gt 1 ] && [ "$3" != $$ ]; then target=-$3; else target=$pid; fi
            case $targets in *" $target "*) ;; *) targets="$targets$target " ;; esac
        done
        [ "$targets" != ' ' ] || return 0
        for target in $targets; do kill "-$signal" "$target"; done
        [ "$signal" = KILL ] || return 0
    done
    return 1
} 2>/dev/null
