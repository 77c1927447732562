# A CLI over server.sh.
call() { query=$1; shift; wget -qO- "$@" "$NOTES_URL/cgi-bin/notes?$query"; }

case $* in
  --help)
    printf 'Usage: notes <COMMAND>\n\nCommands:\n'
    printf '  %s  Does that\n' add attach list rm show token wait wipe ;;
  *--help) echo "Usage: notes $1" ;;
  add\ *) call "add=$2" --post-data "$(cat)" ;;
  attach\ *) call "add=$2" --post-data "${3##*/} $(head -c 4 "$3" | tail -c 3)" ;;
  list) call list ;;
  rm\ *) call "rm=$2" ;;
  show\ *) call "show=$2" ;;
  token) echo "the token is $NOTES_TOKEN" ;;
  wait\ *) sleep 6006 & touch "$2" && tail -f "$2" ;;
  wait) sleep 6006 & wait ;;
  *) exit 2 ;;
esac
