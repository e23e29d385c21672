#!/usr/bin/env bash
# Tries install.sh in Debian roots: one with the network, and others booted under systemd without it.
# It leaves nothing outside WORK. It needs root, debootstrap, systemd-container, and `make test` run once.
# With a checkout of an earlier release in $PREVIOUS, the first upgrades start from that one.
#
# usage: checks/install.sh WORK ASSETS [bookworm|trixie] [online|booted|screen]...
set -euo pipefail
[[ ${OWN_MOUNTS:-} ]] || OWN_MOUNTS=1 exec unshare --mount "$0" "$@"
REPO=$(dirname "$(dirname "$(realpath "$0")")")
WORK=$(realpath -m "$1") ASSETS=$(realpath "$2") SUITE=${3:-bookworm}
NSPAWN=(systemd-nspawn --quiet --register=no --keep-unit --console=pipe --link-journal=no)

# systemd-nspawn keeps files in /run, and makes control groups under its caller's.
contain() {
    mount --mkdir -t tmpfs tmpfs /run/systemd
    local controllers path mount
    while IFS=: read -r _ controllers path; do
        case $controllers in
        '') mount=$(findmnt -fn -t cgroup2 -o TARGET) || continue ;;
        name=systemd) mount=/sys/fs/cgroup/systemd ;;
        *) continue ;;
        esac
        CGROUPS+=("$mount${path%/}/mgface-check-$$")
        mkdir "${CGROUPS[-1]}"
        echo $$ >"${CGROUPS[-1]}/cgroup.procs"
    done <<<"$(</proc/self/cgroup)"
}

clean_up() {
    shut_down
    local group
    for group in "${CGROUPS[@]}"; do
        echo $$ >"${group%/*}/cgroup.procs"
        find "$group" -depth -type d -delete
    done
}

# ROOT COMMAND
with_network() {
    mkdir -p "$WORK/pip-cache"
    "${NSPAWN[@]}" -D "$1" --resolv-conf=copy-host --bind-ro="$ASSETS:/srv/assets" --bind="$WORK/pip-cache:/root/.cache/pip" \
        --bind-ro=/etc/ssl/certs/ca-certificates.crt:/srv/ca.crt -E PIP_CERT=/srv/ca.crt bash -ec "$2"
}

# CHECKOUT FOLDER
copy_source() {
    rm -rf "$2" && mkdir -p "$2"
    (cd "$1" && tar -c install.sh pyproject.toml README.md LICENSE daemon convert systemd configs docs) | tar -C "$2" -x
}

# ROOT SCRIPT
boot_and_run() {
    local init
    cp "$REPO/checks/$2" "$1/srv"
    "${NSPAWN[@]}" -D "$1" --boot --private-network >"$WORK/boot.log" 2>&1 </dev/null &
    CONTAINER=$!
    until init=$(pgrep -P $CONTAINER -x systemd); do
        kill -0 $CONTAINER
        sleep 0.2
    done
    nsenter --target "$init" --all env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin bash "/srv/$2"
    shut_down
}

shut_down() {
    if [[ $CONTAINER ]] && kill $CONTAINER; then wait $CONTAINER || true; fi
    CONTAINER=''
}

online() {
    [[ -d $WORK/blank ]] || debootstrap --variant=minbase \
        --include=systemd,systemd-sysv,dbus,udev,sudo,ca-certificates,mosquitto-clients "$SUITE" "$WORK/blank"
    [[ -d $WORK/online ]] || cp -a "$WORK/blank" "$WORK/online"
    copy_source "$REPO" "$WORK/online/srv/source"
    rm -rf "$WORK/online/srv/kit"
    with_network "$WORK/online" '
        /srv/source/install.sh --assets /srv/assets --screen
        /opt/mgface-edge/bin/python -c "import sys, numpy; print(sys.version.split()[0], numpy.__version__)"
        mgface-edge people list
        /srv/source/install.sh --assets /srv/assets --prepare /srv/kit'
    if [[ ${PREVIOUS:-} && ! -d $WORK/online/srv/previous-kit ]]; then
        copy_source "$PREVIOUS" "$WORK/online/srv/previous"
        with_network "$WORK/online" '/srv/previous/install.sh --assets /srv/assets --prepare /srv/previous-kit'
    fi
}

screen() { boot_and_run "$WORK/online" on_the_screen.sh; }

booted() {
    local root=$WORK/booted
    rm -rf "$root"
    cp -a "$WORK/blank" "$root"
    cp -a "$WORK/online/srv/kit" "$root/srv/the kit"
    [[ ! ${PREVIOUS:-} ]] || cp -a "$WORK/online/srv/previous-kit" "$root/srv"
    cp "$REPO"/tests/support/cameras.py "$root/srv"
    PYTHONPATH=$REPO/tests "$REPO/.venv/bin/python" - "$root/srv" <<'END'
import shutil, sys, cv2
from mgface_edge.demo.portraits import find_portraits
from support.cameras import EMPTY, standing
portrait = find_portraits()["Grace Hopper"]
shutil.copy(portrait, f"{sys.argv[1]}/Grace_Hopper.jpg")
shutil.copy(find_portraits()["Eileen Collins"], f"{sys.argv[1]}/Eileen_Collins.png")
cv2.imwrite(f"{sys.argv[1]}/member.bmp", standing(portrait))
cv2.imwrite(f"{sys.argv[1]}/empty.bmp", EMPTY)
END
    boot_and_run "$root" on_the_board.sh
}

mkdir -p "$WORK"
CGROUPS=() CONTAINER=''
trap clean_up EXIT
contain
stages=("${@:4}")
((${#stages[@]})) || stages=(online booted screen)
for stage in "${stages[@]}"; do "$stage"; done
