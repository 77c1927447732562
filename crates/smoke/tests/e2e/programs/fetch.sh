#!/bin/sh
# fetch.sh python|go|published DIR: puts a toolchain or some programs in DIR, once, and installs nothing.
set -eu
dir=$2
[ -e "$dir/complete" ] && exit 0
rm -rf "$dir"
mkdir -p "$dir"
cd "$dir"

# Package lists of our own: a new machine has none, and the system's need root to update.
apt="-o Dir::State::Lists=$dir/lists -o Dir::Cache=$dir/cache -o Acquire::Languages=none"
update() {
    mkdir -p lists/partial cache
    apt-get $apt -qq update
}
unpack() {
    apt-get $apt -qq download "$@"
    for package in *.deb; do dpkg-deb -x "$package" .; done
    rm -rf lists cache ./*.deb
}

case $1 in
python)
    python3 -m venv .
    bin/pip install --quiet --disable-pip-version-check click==8.1.8 typer==0.15.2 rich==13.9.4
    ;;
go)
    update
    go=$(apt-cache $apt depends golang-go | sed -n 's/.*Depends: \(golang-[0-9.]*\)-go$/\1/p')
    unpack "$go-go" "$go-src" golang-github-spf13-cobra-dev golang-github-spf13-pflag-dev
    ln -s usr/lib/go-[0-9]* goroot
    ;;
published)
    python3 -m venv .
    bin/pip install --quiet --disable-pip-version-check --no-compile alembic==1.20.1 django==5.2.20 \
        fastapi==0.170.4 fastapi-cli==0.0.35 litestar==2.25.0 mkdocs==1.6.1 pipx==1.21.8 \
        poetry==2.5.4 pre-commit==4.7.0 sqlite-utils==4.4 stestr==4.2.1
    micromamba create --quiet --yes --override-channels --channel=conda-forge --prefix "$dir/conda" \
        kubernetes-helm=4.2.0 lefthook=2.1.4 restic=0.18.1
    update
    unpack prometheus prometheus-alertmanager
    ;;
esac
touch complete
