#!/bin/sh
# Stands before git where a service mounts only a part of the worktree, in which git would find no
# repository. It gives git the same folder and files by their paths in the worktree.

# Sets `moved` to the path in the worktree of the file $1, or else to $1.
move() {
    moved=$1
    # MOUNTS
}

# Moves `moved` from the mount at $1 to its source $2, unless a volume lies over it.
try() {
    case $moved/ in
    "$1"/*) [ ! "$moved" -ef "$2${moved#"$1"}" ] || moved=$2${moved#"$1"} ;;
    esac
}

for word; do
    shift
    move "$word"
    set -- "$@" "$moved"
done
move "$(pwd -P)"
cd "$moved"

IFS=:
for folder in $PATH; do
    [ ! -x "$folder/git" ] || [ "$folder/git" -ef "$0" ] || exec "$folder/git" "$@"
done
echo "git: not found in this image" >&2
exit 127
