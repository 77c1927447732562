# The first input of a helper container's shell. shell.rs then calls these functions, a line each.
# The shell never waits for a job, so it sees the end of its input the moment its client dies. It
# is the container's first process: when it exits, the kernel ends every job.

for tool in cp df du find rm tail; do
    command -v "$tool" >/dev/null || exit 1
done

# job NUMBER SCRIPT answers, once the script has ended, with one line: done NUMBER OUTPUT STATUS
job() {
    (
        set -f
        # shellcheck disable=SC2046 # Splitting into words is what makes it one line.
        set -- "done" "$1" $( { (eval "$2"); echo " $?"; } 2>&1 | tail -c 600)
        printf '%s\n' "$*"
    ) &
}

# Answers with the bytes that the container has written. A process's count includes the children
# that it has waited for. Asking the kernel costs the same for ten files as for ten million.
written() {
    bytes=0
    for counters in /proc/[0-9]*/io; do
        while read -r name count; do
            [ "$name" != wchar: ] || bytes=$((bytes + count))
        done <"$counters"
    done 2>/dev/null
    echo "written $bytes"
}

if cp --reflink=auto --version >/dev/null 2>&1; then echo ready gnu; else echo ready plain; fi
