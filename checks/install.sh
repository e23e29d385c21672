#!/usr/bin/env bash
# Tries install.sh in two Debian roots: one with the network, and one booted under systemd without it.
# It changes nothing outside WORK. It needs root, debootstrap, systemd-container, and `make test` run once.
#
# usage: checks/install.sh WORK ASSETS [bookworm|trixie] [online|booted]...
set -euo pipefail
REPO=$(dirname "$(dirname "$(realpath "$0")")")
WORK=$(realpath -m "$1") ASSETS=$(realpath "$2") SUITE=${3:-bookworm}
NSPAWN=(systemd-nspawn --quiet --register=no --keep-unit --console=pipe --link-journal=no)

online() {
    [[ -d $WORK/blank ]] || debootstrap --variant=minbase \
        --include=systemd,systemd-sysv,dbus,udev,sudo,ca-certificates,mosquitto-clients "$SUITE" "$WORK/blank"
    [[ -d $WORK/online ]] || cp -a "$WORK/blank" "$WORK/online"
    rm -rf "$WORK/online/srv"/{source,kit}
    mkdir -p "$WORK/online/srv/source"
    git -C "$REPO" ls-files -z --cached --others --exclude-standard |
        tar -C "$REPO" --null -T - --ignore-failed-read -c | tar -C "$WORK/online/srv/source" -x
    local cache
    cache=$("$REPO/.venv/bin/pip" cache dir)
    "${NSPAWN[@]}" -D "$WORK/online" --resolv-conf=copy-host --bind-ro="$ASSETS:/srv/assets" \
        --bind="$cache:/root/.cache/pip" --bind-ro=/etc/ssl/certs/ca-certificates.crt:/srv/ca.crt -E PIP_CERT=/srv/ca.crt \
        bash -ec '
            /srv/source/install.sh --assets /srv/assets
            /opt/mgface-edge/bin/python -c "import sys, numpy; print(sys.version.split()[0], numpy.__version__)"
            mgface-edge people list
            /srv/source/install.sh --assets /srv/assets --prepare /srv/kit'
}

booted() {
    local root=$WORK/booted container init
    rm -rf "$root"
    cp -a "$WORK/blank" "$root"
    cp -a "$WORK/online/srv/kit" "$root/srv/the kit"
    cp "$REPO"/checks/on_the_board.sh "$REPO"/tests/support/cameras.py "$root/srv"
    PYTHONPATH=$REPO/tests "$REPO/.venv/bin/python" - "$root/srv" <<'END'
import shutil, sys, cv2
from mgface_edge.demo.portraits import find_portraits
from support.cameras import EMPTY, standing
portrait = find_portraits()["Grace Hopper"]
shutil.copy(portrait, f"{sys.argv[1]}/Grace_Hopper.jpg")
cv2.imwrite(f"{sys.argv[1]}/member.bmp", standing(portrait))
cv2.imwrite(f"{sys.argv[1]}/empty.bmp", EMPTY)
END
    "${NSPAWN[@]}" -D "$root" --boot --private-network >"$WORK/boot.log" 2>&1 </dev/null &
    container=$!
    # shellcheck disable=SC2064
    trap "kill $container; wait" EXIT
    until init=$(pgrep -P $container -x systemd); do kill -0 $container && sleep 0.2; done
    nsenter --target "$init" --all env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin bash /srv/on_the_board.sh
}

mkdir -p "$WORK"
stages=("${@:4}")
((${#stages[@]})) || stages=(online booted)
for stage in "${stages[@]}"; do "$stage"; done
