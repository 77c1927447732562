#!/bin/sh
# fetch.sh python|go DIR: puts a framework's toolchain in DIR, once, and installs nothing.
set -eu
dir=$2
[ -e "$dir/complete" ] && exit 0
rm -rf "$dir"
mkdir -p "$dir"
cd "$dir"

case $1 in
python)
    python3 -m venv .
    bin/pip install --quiet --disable-pip-version-check click==8.1.8 typer==0.15.2 rich==13.9.4
    ;;
go)
    # Package lists of our own: a new machine has none, and the system's need root to update.
    mkdir -p lists/partial cache
    apt="-o Dir::State::Lists=$dir/lists -o Dir::Cache=$dir/cache -o Acquire::Languages=none"
    apt-get $apt -qq update
    go=$(apt-cache $apt depends golang-go | sed -n 's/.*Depends: \(golang-[0-9.]*\)-go$/\1/p')
    apt-get $apt -qq download "$go-go" "$go-src" \
        golang-github-spf13-cobra-dev golang-github-spf13-pflag-dev
    for package in *.deb; do dpkg-deb -x "$package" .; done
    ln -s usr/lib/go-[0-9]* goroot
    rm -rf lists cache ./*.deb
    ;;
esac
touch complete
