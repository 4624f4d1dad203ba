# shellcheck shell=bash
# Sourced from the root of the checkout by scripts that need a tool.

# need PACKAGE VERSION [COMMAND...]: puts the programs of a conda-forge package on PATH. The first use installs it
# under target/. If that fails, COMMAND is run, with the folder to install into as its last argument.
need() {
    local package=$1 version=$2 prefix=$PWD/target/tools/$1-$2
    shift 2
    if [ ! -e "$prefix/installed" ]; then
        rm -rf "$prefix"
        if ! micromamba create --yes --quiet --prefix "$prefix" --override-channels \
            -c conda-forge "$package=$version"; then
            [ $# -gt 0 ] || { echo "cannot install $package $version with micromamba" >&2; return 1; }
            "$@" "$prefix" || return
        fi
        touch "$prefix/installed"
    fi
    PATH=$prefix/bin:$PATH
}
