#!/bin/sh
# Starts PostgreSQL the way the official image does. What matters most to berth is the first
# start: a temporary server answers on the Unix socket alone, so `pg_isready` passes well before
# another container can connect.
set -eu

case "${1:-}" in -*) set -- postgres "$@" ;; esac
[ "${1:-}" = postgres ] || exec "$@"

if [ "$(id -u)" = 0 ]; then
    mkdir -p "$PGDATA"
    find "$PGDATA" ! -user postgres -exec chown -h postgres:postgres {} +
    chmod 700 "$PGDATA"
    HOME=/var/lib/postgresql exec chroot --userspec=postgres:postgres / "$0" "$@"
fi

initialise() (
    export PGUSER="${POSTGRES_USER:-postgres}"
    export PGDATABASE="${POSTGRES_DB:-$PGUSER}"
    unset PGHOST PGHOSTADDR
    method="${POSTGRES_HOST_AUTH_METHOD:-scram-sha-256}"
    password="${POSTGRES_PASSWORD:-}"
    [ -z "${POSTGRES_PASSWORD_FILE:-}" ] || password="$(cat "$POSTGRES_PASSWORD_FILE")"
    if [ -z "$password" ] && [ "$method" != trust ]; then
        echo "The database is new: set POSTGRES_PASSWORD, or POSTGRES_HOST_AUTH_METHOD=trust." >&2
        exit 1
    fi

    # shellcheck disable=SC2086 # The variable holds several arguments.
    printf '%s\n' "$password" |
        initdb --username="$PGUSER" --auth=trust --pwfile=/dev/stdin ${POSTGRES_INITDB_ARGS:-}
    echo "host all all all $method" >>"$PGDATA/pg_hba.conf"
    echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"

    pg_ctl start --wait --options="-c listen_addresses=''"
    if [ "$PGDATABASE" != postgres ]; then
        createdb --maintenance-db=postgres -- "$PGDATABASE"
    fi
    for file in /docker-entrypoint-initdb.d/*; do
        # shellcheck disable=SC1090 # The user's own scripts.
        case "$file" in
        *.sh) if [ -x "$file" ]; then "$file"; else . "$file"; fi ;;
        *.sql) psql --set=ON_ERROR_STOP=1 --file="$file" ;;
        *.sql.gz) gunzip -c "$file" | psql --set=ON_ERROR_STOP=1 ;;
        esac
    done
    pg_ctl stop --wait --mode=fast
    echo "PostgreSQL is initialised; starting the real server."
)

if [ ! -s "$PGDATA/PG_VERSION" ]; then
    initialise
fi
exec "$@"
