# The smallest agent: it reads the payload, and answers with lines of JSON.
read -r payload
message=$(printf '%s\n' "$payload" | sed -E 's/.*"message":("([^"\\]|\\.)*").*/\1/')
echo "thinking in $BERTH_CWD" >&2
printf '{"type":"answer","session":"%s","echo":%s}\n' "$BERTH_SESSION_ID" "$message"
