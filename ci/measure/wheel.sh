#!/bin/bash
# Installs the last commit with pip in three ways: from a wheel, a folder and a git URL. Each goes
# into a new environment, with no network, and is tested after its source is deleted. The wheel is
# also tested with the system's cJSON and SLEEF hidden, which needs `unshare`. It stays in
# build-wheel. It needs `ci/setup build python test`, and builds tilediff once for each way.
# Usage: ci/measure/run wheel [wheel] [folder] [git]      all three by default
set -euo pipefail
cd "$(dirname "$0")/../.."
(($#)) || set -- wheel folder git

python=/usr/bin/python3
pytest=("$python" -m pytest -q -p no:cacheprovider tests/install/test_wheel.py)
numpy=$("$python" -c 'import numpy; print(numpy.__path__[0])')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
clone="$scratch/dépôt local"

# Runs a command where the libraries are empty files, in a mount namespace of its own.
without_libraries() {
    # shellcheck disable=SC2016
    unshare --map-root-user --mount bash -ec '
        for library in $(/sbin/ldconfig -p | sed -nE "s/.*lib(cjson|sleef)\.so.* => //p"); do
            mount --bind /dev/null "$(realpath "$library")"
        done
        for name in cjson sleef; do
            if /usr/bin/python3 -c "import ctypes; ctypes.CDLL(\"lib$name.so\")" 2>/dev/null; then
                echo "wheel: lib$name is not hidden" >&2
                exit 2
            fi
        done
        exec "$@"' - "$@"
}

for way; do
    echo "== Install from: $way (at $SECONDS s)"
    git clone --quiet -c advice.detachedHead=false . "$clone"
    case $way in
    wheel)
        rm -rf build-wheel
        "$python" -m pip wheel --quiet --no-index --no-deps --wheel-dir build-wheel "$clone"
        source=$(echo "$PWD"/build-wheel/*.whl)
        ;;
    folder) source=$clone ;;
    git)
        git clone --quiet --bare "$clone" "$scratch/tilediff.git"
        source=git+file://$scratch/tilediff.git
        ;;
    *)
        echo "wheel: \"$way\" is not wheel, folder or git" >&2
        exit 2
        ;;
    esac
    export TILEDIFF_VENV=$scratch/$way
    "$python" -m venv "$TILEDIFF_VENV"
    ln -s "$numpy"* "$TILEDIFF_VENV"/lib/*/site-packages
    "$TILEDIFF_VENV/bin/pip" install --quiet --no-index --no-cache-dir "$source"
    rm -rf "$clone" "$scratch/tilediff.git"
    if [[ $way == wheel ]]; then
        TILEDIFF_WHEEL=$source "${pytest[@]}" -k "not installed"
        without_libraries "${pytest[@]}" -k installed
    else
        "${pytest[@]}" -k installed
    fi
done
echo "wheel: passed in $SECONDS s"
