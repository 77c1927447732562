# Makes the image fit the user $1 in the group $2, whose home is $3. $4 is the copy of a home that
# the image has, or empty. The rest are the copies of the image's folders.
uid=$1 gid=$2 home=$3 image_home=$4
shift 4
[ $# = 0 ] || chown -hR "$uid:$gid" "$@"

# Adds the line $3 to the file $1, unless that has one for the id $2.
add_name() {
    while IFS=: read -r _ _ id _; do
        [ "$id" != "$2" ] || return
    done <"$1"
    echo "$3" >>"$1"
}
if [ "$uid" != 0 ]; then
    add_name /etc/passwd "$uid" "berth:x:$uid:$gid::$home:/bin/sh"
    add_name /etc/group "$gid" "berth:x:$gid:"
fi

# Many programs share these folders, so they stay the home's own, and last.
shared='.cache .config .local .local/share'
for folder in . $shared; do
    for link in "$home/$folder"/* "$home/$folder"/.[!.]*; do
        # A link into the home of an earlier image is in the way. The `/./` tells it from the user's.
        [ -e "$link" ] || case $(readlink "$link") in /*/./*) rm "$link" ;; esac
    done

    [ -n "$image_home" ] && cd "$image_home/$folder" || continue
    mkdir "$home/$folder" && chown -h "$uid:$gid" "$home/$folder"
    for name in * .[!.]*; do
        [ "$folder" = . ] && path=$name || path=$folder/$name
        case " $shared " in *" $path "*) continue ;; esac
        [ ! -d "$name" ] || [ -e "$home/$path" ] || ln -s "$image_home/./$path" "$home/$path"
    done
done
