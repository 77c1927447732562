# Finds or claims the user id of the session $1, whose folder is $2. A claim is a link named after
# the id, which only one of several rivals can make. Ids stay below 65534, as a rootless engine
# has no more; the search starts from the session's name, to be short.
mkdir -p -m 700 users || exit
set -- "$1" "$2" $(printf %s "$1" | cksum)
tries=0
while [ $((tries += 1)) -le 60000 ]; do
    uid=$((2000 + ($3 % 60000 + tries) % 60000))
    [ -L "users/$uid" ] || ln -s "$1" "users/$uid"
    owner=$(readlink "users/$uid") || exit
    if [ "$owner" = "$1" ]; then
        if [ -d "$2" ]; then echo "$uid ready"; else echo "$uid"; fi
        exit
    fi
done
exit 1
