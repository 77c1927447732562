#!/bin/sh
# A CLI over a folder, `store`, in which each file is a record. FAULT plants a bug in it.
# It logs every call to `calls`.
echo "$*" >>calls
title=--title
[ "$FAULT" = renamed-flag ] && title=--heading

group() {
    printf 'Usage: notes %s [OPTIONS] COMMAND\n\nCommands:\n' "$1"
    shift
    printf '  %s\n' "$@"
}
fail() {
    echo "{\"error\": {\"code\": $1, \"message\": \"$2\"}}"
    exit "${3:-1}"
}
# Stays until it is killed, with one child in its group and one outside.
hang() {
    sleep 300 &
    echo $! >>pids
    [ -z "$1" ] || { python3 -c 'import os, time; os.setsid(); time.sleep(300)' & echo $! >>pids; }
    echo $$ >>pids
    touch hanging
    wait
}
add() {
    echo "$2" >"store/$1-$$"
    [ "$FAULT" = "hang-adding-$1" ] && hang
    echo "{\"data\": {\"id\": \"$1-$$\"}}"
}
need() { [ -e "store/$1" ] || fail 404 "no such record"; }

case "$* $NOTES_URL" in
*--help*) ;;
*:4100) ;;
*) [ "$FAULT" = ignores-url ] || fail 7 "connection refused" ;;
esac

case "$*" in
--help) group "" book page audit dump export whoami wipe ;;
"book --help") group book add list rename rm show $([ "$FAULT" = new-command ] && echo archive) ;;
"page --help") group page add attach rm $([ "$FAULT" = removed-command ] || echo show) ;;
*--help) printf 'Usage: notes %s\n\nOptions:\n  %s TEXT  Once --title\n' "${*%--help}" "$title" ;;
whoami) echo "{\"account\": \"${ACCOUNT:-sandbox}\"}" ;;
dump) grep -r . store || true ;;
wipe*) rm store/* ;;
audit*) add audit "$2" ;;
export)
    case $FAULT in
    limited) fail 1000 "not on this plan" ;;
    nearly-limited) fail 10001 "broken" ;;
    misused) fail 1000 "bad usage" 2 ;;
    blabs) echo "token $TOKEN" >&2 && fail 7 "$TOKEN is <bad> | \`\`\`" ;;
    esac
    ;;
"book add"*)
    [ "$3" = "$title" ] || exit 2
    [ "$FAULT" = no-books ] && fail 1000 "not on this plan"
    add book "$4"
    ;;
"book list")
    [ "$FAULT" = safe-writes ] && echo x >"store/cache-$$"
    for book in store/book-*; do
        [ ! -e "$book" ] || echo "{\"id\": \"${book#store/}\", \"title\": \"$(cat "$book")\"}"
    done
    ;;
"book show"*)
    [ "$FAULT" = error-with-exit-0 ] && fail 500 "database is down" 0
    need "$3" && echo "{\"title\": \"$(cat "store/$3")\"}"
    ;;
"book rename"*)
    [ "$FAULT" = litters ] && echo x >store/stray
    [ "$FAULT" = ignores-rename ] || echo "$5" >"store/$3"
    ;;
"book rm"*)
    [ "$FAULT" = pretends-to-remove ] && exit
    grep -qr "$3\$" store && fail 409 "it has pages"
    need "$3" && rm "store/$3"
    ;;
"page add"*) need "$3" && add page "$3" ;;
"page show"*) need "$3" ;;
"page attach"*)
    [ "$FAULT" = hang ] && hang escape
    [ "$FAULT" = hang-in-group ] && hang
    need "$3" && head -c 4 "$4" | tail -c 3 && cat "$5" "$6" -
    ;;
"page rm"*)
    [ "$FAULT" = broken-clean-up ] && fail 500 "cannot remove"
    need "$3" && rm "store/$3"
    [ "$FAULT" != hang-removing ] || hang
    ;;
*) exit 2 ;;
esac
