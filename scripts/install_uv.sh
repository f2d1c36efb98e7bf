#!/bin/sh
# Usage: install_uv.sh PYTHON FOLDER. Leaves uv at FOLDER/bin/uv, and changes nothing outside.
set -eu
python=$1
folder=$2

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "Stepwell needs Python 3.11 or later. Name one: make PYTHON=python3.12 ..." >&2
    exit 1
fi

echo "Setting up in .tools/ and .venv/. This happens once." >&2
rm -rf "$folder"
mkdir -p "$folder/bin"

if "$python" -c 'import ensurepip' 2>/dev/null; then
    "$python" -m venv "$folder"
    "$folder/bin/python" -m pip install --quiet --disable-pip-version-check uv
elif "$python" -c 'import pip' 2>/dev/null; then
    "$python" -m pip install --quiet --disable-pip-version-check --upgrade --target "$folder" uv
elif command -v uv >/dev/null; then
    ln -s "$(command -v uv)" "$folder/bin/uv"
# Debian and Ubuntu ship Python without pip. Its wheel can be fetched and run without root.
elif (cd "$folder" && apt-get download python3-pip-whl && dpkg-deb -x ./*.deb deb) >/dev/null 2>&1
then
    "$python" -m venv --without-pip "$folder"
    PYTHONPATH=$(echo "$folder"/deb/usr/share/python-wheels/pip-*.whl) \
        "$folder/bin/python" -m pip install --quiet --disable-pip-version-check uv
else
    echo "$python has no pip. On Debian or Ubuntu: sudo apt-get install python3-venv" >&2
    exit 1
fi
