#!/bin/bash
# Makes the .deb from a clone of the last commit, and deletes the clone. Then it installs the
# package, tests it and purges it, as root or through sudo. Last, another project fetches and builds
# tilediff. The package stays in build-package.
# It needs `ci/setup build engines libraries python package test`.
# Usage: ci/measure/run package
set -euo pipefail
cd "$(dirname "$0")/../.."

if dpkg-query --status tilediff &>/dev/null; then
    echo "package: tilediff is installed already, and this would remove it" >&2
    exit 2
fi
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq --yes -o DPkg::Lock::Timeout=300)
((EUID == 0)) || apt=(sudo "${apt[@]}")
pytest=(/usr/bin/python3 -m pytest -q -rs -p no:cacheprovider)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
clone="$scratch/dépôt local"
git clone --quiet -c advice.detachedHead=false . "$clone"
git -C "$clone" checkout --quiet -B main
git clone --quiet --bare "$clone" "$scratch/tilediff.git"

echo "== Build the package"
cmake -S "$clone" -B "$clone/build" -G Ninja --log-level=WARNING -DTILEDIFF_WERROR=ON
cmake --build "$clone/build" -- --quiet
rm -rf build-package
cpack --config "$clone/build/CPackConfig.cmake" -B "$PWD/build-package"
cmake --install "$clone/build" --prefix "$scratch/first" >/dev/null
rm -rf "$clone"
package=$(echo "$PWD"/build-package/*.deb)
export TILEDIFF_PACKAGE=$package TILEDIFF_TEST_ENGINES="builtin;libfuzzer;afl"

echo "== Test the package, installed (at $SECONDS s)"
"${apt[@]}" install --no-install-recommends "$package" >/dev/null
status=0
TILEDIFF_PREFIX=/usr "${pytest[@]}" tests/install/test_installed.py || status=$?
"${apt[@]}" purge tilediff >/dev/null
((status == 0)) || exit "$status"
if compgen -G '/usr/*/tilediff*' || compgen -G '/usr/*/*/tilediff*'; then
    echo "package: the purge left those behind" >&2
    exit 1
fi

echo "== Test cmake --install, moved (at $SECONDS s)"
mv "$scratch/first" "$scratch/déplacé ici"
TILEDIFF_PREFIX="$scratch/déplacé ici" "${pytest[@]}" tests/install/test_installed.py

echo "== Test FetchContent (at $SECONDS s)"
TILEDIFF_URL=file://$scratch/tilediff.git "${pytest[@]}" tests/install/test_subproject.py
echo "package: passed in $SECONDS s"
