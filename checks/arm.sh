#!/usr/bin/env bash
# Converts, enrols and identifies with the real aarch64 wheels under qemu, and compares the answers with this machine's.
# It changes nothing outside WORK. It needs root, debootstrap, qemu-user, and `make test` run once.
#
# usage: checks/arm.sh WORK ASSETS PROBES     PROBES is a folder of a few more photos to identify
set -euo pipefail
REPO=$(dirname "$(dirname "$(realpath "$0")")")
WORK=$(realpath -m "$1") ASSETS=$(realpath "$2") PROBES=$(realpath "$3")
ROOT=$WORK/root BIN=$REPO/.venv/bin
export XDG_CACHE_HOME=$WORK/cache PYTHONPYCACHEPREFIX=$WORK/cache/python

if [[ ! -d $ROOT/wheels ]]; then
    # hnswlib and evdev have no wheels, so they are Debian's builds.
    debootstrap --foreign --arch=arm64 --variant=minbase --include=python3,python3-hnswlib,python3-evdev trixie "$ROOT" >/dev/null
    for package in "$ROOT"/var/cache/apt/archives/{python3,lib}*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -C "$ROOT" --keep-directory-symlink -x
    done
    mapfile -t wanted < <("$BIN/python" -c "
import sys, tomllib
project = tomllib.load(open(sys.argv[1], 'rb'))['project']
print(*project['dependencies'], *project['optional-dependencies']['convert'], sep='\n')" "$REPO/pyproject.toml" |
        grep -vE 'hnswlib|evdev')
    "$BIN/pip" install --quiet --no-compile --target "$ROOT/wheels" --only-binary :all: --python-version 3.13 \
        --platform=manylinux{2014,_2_24,_2_26,_2_27,_2_28,_2_31,_2_34}_aarch64 "${wanted[@]}"
fi
if [[ -L $ROOT/proc || ! -f $ROOT/proc/cpuinfo ]]; then
    [[ ! -L $ROOT/proc ]] || rm "$ROOT/proc" # in a container, debootstrap links it to the real one
    mkdir -p "$ROOT/proc"
    # The runtime reads the core's model from here, and crashes on an x86 one.
    printf '%s\n' 'processor	: 0' 'Features	: fp asimd evtstrm crc32 cpuid' 'CPU implementer	: 0x41' \
        'CPU architecture: 8' 'CPU variant	: 0x0' 'CPU part	: 0xd08' 'CPU revision	: 3' '' >"$ROOT/proc/cpuinfo"
fi

rm -rf "$WORK"/{arm,native,photos,source}
mkdir -p "$WORK"/{photos,source}
cp -r "$REPO"/daemon/mgface_edge "$REPO"/convert/mgface_convert "$WORK/source"
"$BIN/python" -c "
import shutil, sys
from mgface_edge.demo.portraits import find_portraits
for name, photo in find_portraits().items():
    shutil.copy(photo, f'{sys.argv[1]}/{name}{photo.suffix}')" "$WORK/photos"

arm() { PYTHONPATH=$WORK/source:$ROOT/wheels qemu-aarch64 -cpu cortex-a72 -L "$ROOT" "$ROOT/usr/bin/python3" "$@"; }
native() { PYTHONPATH=$WORK/source "$BIN/python" "$@"; }

arm -c "import argon2, evdev, fastapi, gpiod, osdp, pi_heif, zxingcpp"

for machine in native arm; do
    export MGFACE_HOME=$WORK/$machine
    $machine -m mgface_edge convert --assets "$ASSETS"
    $machine -m mgface_edge enroll "$WORK/photos"
    $machine -m mgface_edge identify "$WORK/photos" "$PROBES" --json >"$WORK/$machine.jsonl"
done

"$BIN/python" - "$WORK"/{native,arm}.jsonl <<'END'
import json, sys
pairs = list(zip(*([json.loads(line) for line in open(file)] for file in sys.argv[1:]), strict=True))
for native, arm in pairs:
    assert all(native[key] == arm[key] for key in ("file", "match", "masked", "route", "reason")), (native, arm)
gap = max(abs((native["score"] or 0) - (arm["score"] or 0)) for native, arm in pairs)
print(f"The same answer for all {len(pairs)} photos; scores differ by at most {gap:.4f}")
END
