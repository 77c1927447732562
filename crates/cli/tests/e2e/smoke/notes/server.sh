#!/bin/sh
# The API: a note is a file.
printf 'Content-Type: text/plain\r\n\r\n'
cd /data || exit
case $QUERY_STRING in
  add=*) head -c "$CONTENT_LENGTH" > "${QUERY_STRING#*=}" ;;
  show=*) cat "${QUERY_STRING#*=}" ;;
  rm=*) rm "${QUERY_STRING#*=}" ;;
  *) ls ;;
esac
