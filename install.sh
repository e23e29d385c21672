#!/usr/bin/env bash
# Installs, upgrades or removes the door's service on Raspberry Pi OS or Debian. docs/install/install.md describes it.
set -Eeuo pipefail
umask 022
export PATH="$PATH:/usr/sbin:/sbin" DEBIAN_FRONTEND=noninteractive PIP_ROOT_USER_ACTION=ignore

SOURCE=$(dirname "$(realpath "$0")")
PREFIX=/opt/mgface-edge
DOOR_HOME=/var/lib/mgface-edge
SNAPSHOT=$DOOR_HOME.before-upgrade
OUR_MANIFEST=$DOOR_HOME/.installed-manifest
BACKUPS=/var/backups/mgface-edge
SETTLE_SECONDS=5

usage() {
    cat <<'END'
usage: sudo ./install.sh [OPTION]...

Installs the door's service, or upgrades it. People and config are kept.

  --assets DIR    take the source models from DIR, not from their publishers
  --models DIR    take a models folder that was converted elsewhere; 32-bit ARM needs this
  --screen        also show the door's screen on this board's display
  --prepare DIR   install nothing, and fill DIR with all that a board with no network needs
  --uninstall     remove the program, and keep people, config and log
  --purge         with --uninstall: erase those too
END
}

say() { echo "==> $*"; }

fail() {
    trap - ERR
    echo "Error: $1. $2" >&2
    exit "${3:-1}"
}

step() {
    say "$1"
    STEP=$1
}

has_systemd() { [[ -d /run/systemd/system ]]; }

is_prepared() { [[ -f $SOURCE/platform ]]; }

read_options() {
    ASSETS=${MGFACE_ASSETS:-} MODELS='' PREPARE='' UNINSTALL='' PURGE='' SCREEN=''
    while (($#)); do
        case $1 in
        --assets | --models | --prepare)
            [[ ${2:-} ]] || fail "$1 needs a folder" "See --help." 2
            [[ $1 == --prepare || -d $2 ]] || fail "There is no folder $2" "Check the path after $1." 2
            local name=${1#--}
            printf -v "${name^^}" %s "$(realpath -m "$2")"
            shift
            ;;
        --screen) SCREEN=1 ;;
        --uninstall) UNINSTALL=1 ;;
        --purge) PURGE=1 ;;
        -h | --help) usage && exit ;;
        *) fail "Unknown option $1" "See --help." 2 ;;
        esac
        shift
    done
    [[ $UNINSTALL || ! $PURGE ]] || fail "--purge erases everyone enrolled" "If you mean that, add --uninstall." 2
    ((EUID == 0)) || fail "This needs root" "Run it with sudo." 2
    unset "${!MGFACE_@}"
}

check_platform() {
    CODENAME=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    [[ $CODENAME =~ ^(bookworm|trixie)$ ]] ||
        fail "This system is neither Bookworm nor Trixie" "Use one of them, or install by hand: see docs/install/install.md."
    ARCH=$(dpkg --print-architecture)
    [[ "$CODENAME $ARCH" =~ (amd64|arm64|bookworm\ armhf)$ ]] ||
        fail "There is no TFLite runtime for $CODENAME on $ARCH" "Write the 64-bit system to the card."
    if is_prepared; then
        [[ ! $PREPARE ]] || fail "This folder is prepared already" "Run --prepare from the source folder." 2
        [[ $(<"$SOURCE/platform") == "$CODENAME $ARCH" ]] ||
            fail "This folder is for $(<"$SOURCE/platform"), not $CODENAME $ARCH" "Prepare one on a system like this."
        [[ ! $SCREEN ]] || grep -qx cage "$SOURCE/debs/wanted" ||
            fail "This folder has no browser for the screen" "Prepare it again, with --screen."
    elif [[ $ARCH == armhf && ! $MODELS ]]; then
        fail "32-bit ARM can't convert models" \
            "Run 'mgface-edge convert --target float' on a 64-bit machine, and give its models folder to --models."
    fi
    # 32-bit Raspberry Pi OS has a 64-bit kernel, by which pip would choose the runtime.
    PERSONALITY=()
    [[ $ARCH != armhf ]] || PERSONALITY=(linux32)
}

apt_get() { apt-get -qq --yes --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >/dev/null; }

fetch_packages() {
    step "Installing system packages"
    apt_get update
    PACKAGES=(python3 python3-venv libgomp1 libstdc++6 procps tzdata mosquitto)
    # What the piwheels builds of NumPy, OpenCV and Pillow link to.
    [[ $ARCH != armhf ]] || PACKAGES+=(libopenblas0 libatlas3-base libopenjp2-7 libavformat59 libswscale6 libheif1)
    [[ ! $SCREEN ]] || PACKAGES+=(cage xwayland chromium fonts-dejavu-core libpam-systemd) # cage exits without Xwayland
    if [[ $(LC_ALL=C apt-cache policy python3-picamera2) =~ Candidate:\ [0-9] ]]; then PACKAGES+=(python3-picamera2); fi
    # hnswlib and evdev have no wheels. On 32-bit ARM, gpiod, libosdp, zxing-cpp and cffi may have none either.
    local tools=(g++ python3-dev)
    [[ $ARCH != armhf ]] || tools+=(cmake ninja-build make libffi-dev)
    apt_get install --no-upgrade "${PACKAGES[@]}" "${tools[@]}"
}

unpack_packages() {
    step "Installing system packages from this folder"
    mkdir -p "$WORK/lists/partial"
    ln -s "$SOURCE/debs" "$WORK/debs" # its own path may have spaces
    echo "deb [trusted=yes] file:$WORK/debs ./" >"$WORK/sources.list"
    local only=(-o Dir::Etc::SourceList="$WORK/sources.list" -o Dir::Etc::SourceParts=- -o APT::Sandbox::User=root)
    only+=(-o Dir::State::Lists="$WORK/lists")
    mapfile -t PACKAGES <"$SOURCE/debs/wanted"
    apt_get "${only[@]}" update
    apt_get "${only[@]}" install --no-upgrade "${PACKAGES[@]}"
}

fetch_wheels() {
    step "Fetching Python packages, which takes some minutes"
    local wanted=("${SOURCE}[convert]")
    [[ $ARCH != armhf ]] || wanted=("$SOURCE")
    # apt's picamera2 is built for the system's NumPy, and fails under the other line.
    case $CODENAME in
    bookworm) wanted+=('numpy<2' 'opencv-python-headless<4.12') ;;
    trixie) wanted+=('numpy>=2') ;;
    esac
    python3 -m venv "$WORK/pip"
    "$WORK/pip/bin/pip" download --quiet --dest "$1/wheels" pip
    HNSWLIB_NO_NATIVE=1 run_pip "$WORK/pip" "$1" wheel --prefer-binary --wheel-dir "$1/wheels" "${wanted[@]}"
}

# ENVIRONMENT KIT ARGUMENT...: the kit's pip, since Bookworm's does not know 32-bit ARM under a 64-bit kernel.
run_pip() {
    local pip=("$2"/wheels/pip-*.whl)
    "${PERSONALITY[@]}" "$1/bin/python" "${pip[0]}/pip" --quiet --disable-pip-version-check "${@:3}"
}

# ENVIRONMENT KIT
make_environment() {
    step "Making the environment"
    python3 -m venv --system-site-packages --without-pip "$1"
    run_pip "$1" "$2" install --no-index --no-deps --ignore-installed "$2"/wheels/*.whl
}

# ENVIRONMENT FOLDER: leaves FOLDER/models.
make_models() {
    step "Preparing the models"
    if [[ $MODELS ]]; then
        cp -rL "$MODELS" "$2/models"
    elif is_prepared; then
        cp -r "$SOURCE/models" "$2/models"
    else
        MGFACE_HOME=$2 "$1/bin/mgface-edge" convert ${ASSETS:+--assets "$ASSETS"} >/dev/null
    fi
    compgen -G "$2/models/liveness*" >/dev/null ||
        fail "The models have no liveness check, so a photo would open the door" \
            "Check the network, or give all four source models with --assets: see docs/reference/models.md."
    chmod -R u=rwX,go=rX "$2/models"
}

prepare() {
    [[ ! -e $PREPARE || ! $(ls -A "$PREPARE") ]] || fail "$PREPARE is not empty" "Name a new folder." 2
    local kit=$WORK/kit
    fetch_packages
    fetch_wheels "$kit"
    make_environment "$WORK/environment" "$kit"
    make_models "$WORK/environment" "$kit"
    step "Fetching system packages for the board"
    mkdir -p "$kit/debs/partial"
    touch "$WORK/nothing-installed"
    apt_get install --no-upgrade apt-utils
    apt_get install --download-only -o Dir::State::status="$WORK/nothing-installed" -o APT::Sandbox::User=root \
        -o Dir::Cache::archives="$kit/debs" "${PACKAGES[@]}"
    (cd "$kit/debs" && rm -r partial lock && apt-ftparchive packages . >Packages)
    printf '%s\n' "${PACKAGES[@]}" >"$kit/debs/wanted"
    cp -r "$SOURCE"/{install.sh,systemd,configs,docs} "$kit"
    echo "$CODENAME $ARCH" >"$kit/platform"
    step "Writing $PREPARE"
    mkdir -p "$PREPARE"
    cp -r "$kit/." "$PREPARE"
    say "Copy $PREPARE to the board, and there run: sudo bash install.sh"
}

# NAME GROUP...
make_user() {
    getent passwd "$1" >/dev/null ||
        useradd --system --user-group --home-dir /nonexistent --no-create-home --shell /usr/sbin/nologin "$1"
    local group
    for group in "${@:2}"; do
        if getent group "$group" >/dev/null; then usermod --append --groups "$group" "$1"; fi
    done
}

make_home() {
    make_user mgface video render gpio dialout input
    install -d -o mgface -g mgface -m 700 $DOOR_HOME $BACKUPS
    install -d -m 755 /etc/mgface-edge
    install -d -m 700 /etc/mgface-edge/secrets
    [[ -e $DOOR_HOME/config.toml ]] || install -o mgface -g mgface -m 600 "$SOURCE/systemd/config.toml" $DOOR_HOME
}

# Models that the admin converted, for an accelerator or from a backbone of their own, are theirs to replace.
keeps_own_models() {
    [[ ! $MODELS && -f $DOOR_HOME/models/manifest.json ]] && ! cmp -s $DOOR_HOME/models/manifest.json $OUR_MANIFEST
}

as_service() { (cd / && runuser -u mgface -- "$@"); }

# Before the door is stopped: the new version must read the site's config and run the models.
rehearse() {
    step "Checking the new version"
    local home=$WORK
    if keeps_own_models; then home=$DOOR_HOME; fi
    as_service env MGFACE_HOME="$home" MGFACE_CONFIG=$DOOR_HOME/config.toml \
        "$NEW/bin/mgface-edge" bench --people 1 >/dev/null
}

use_release() {
    ln -sfn "$1/bin" $PREFIX/bin.new
    mv -T $PREFIX/bin.new $PREFIX/bin
    ln -sfn -t $PREFIX bin/../{pyvenv.cfg,lib,install.sh,docs,configs} # these follow bin
    ln -sfn $PREFIX/bin/mgface-edge /usr/local/bin/mgface-edge
    install -D -m 644 -t /etc/systemd/system "$1"/systemd/*.service
    install -D -m 644 -t /etc/udev/rules.d "$1"/systemd/*.rules
    if has_systemd; then
        systemctl daemon-reload
        udevadm control --reload 2>/dev/null || true # a container has no udev
    fi
}

switch() {
    step "Switching to the new version"
    sync
    rm -rf $SNAPSHOT{,.part}
    SWITCHING=1
    if has_systemd && [[ $OLD ]]; then systemctl stop mgface-edge; fi
    # For going back: the old models, and the gallery in case the new version ruins it.
    cp -a $DOOR_HOME $SNAPSHOT.part
    mv -T $SNAPSHOT.part $SNAPSHOT
    if keeps_own_models; then
        say "Keeping the models that you converted yourself"
    else
        rm -rf $DOOR_HOME/models $OUR_MANIFEST
        # What the next install knows its own models by. Those given with --models are the admin's.
        [[ $MODELS ]] || as_service cp "$WORK/models/manifest.json" $OUR_MANIFEST
        as_service cp -r "$WORK/models" $DOOR_HOME/models
    fi
    use_release "$NEW"
    sync
    step "Starting the door"
    as_service $PREFIX/bin/mgface-edge people list >/dev/null
    [[ $OLD ]] || systemctl --quiet enable mgface-edge
    if runs_here; then
        systemctl start mgface-edge
        local started
        started=$(systemctl show --value -p MainPID mgface-edge)
        sleep $SETTLE_SECONDS
        [[ $started != 0 && $started == "$(systemctl show --value -p MainPID mgface-edge)" ]]
    fi
}

# A board that is only a lock has the kiosk's unit disabled.
runs_here() { has_systemd && systemctl --quiet is-enabled mgface-edge 2>/dev/null; }

# The home stays in place, so an erasure, a suspension or a lockdown made meanwhile holds, and so does its log entry.
go_back() {
    if [[ $SWITCHING ]]; then
        if has_systemd; then
            journalctl --quiet --no-pager -o cat -n 10 -u mgface-edge --since "@$BEGAN" >&2
            systemctl stop mgface-edge
        fi
        [[ ! $OLD ]] || use_release "$OLD"
        if [[ -d $SNAPSHOT ]]; then
            rm -rf $DOOR_HOME/models $OUR_MANIFEST
            local name
            for name in models "${OUR_MANIFEST##*/}"; do [[ ! -e $SNAPSHOT/$name ]] || mv "$SNAPSHOT/$name" $DOOR_HOME; done
            as_service "$NEW/bin/mgface-edge" downgrade $SNAPSHOT
            [[ ! $OLD ]] || old_opens_gallery || restore_gallery
        fi
        [[ $OLD ]] || remove_program
        if runs_here; then systemctl start mgface-edge; fi
    fi
    rm -rf "$NEW" $SNAPSHOT.part
    [[ $KEEP_SNAPSHOT || ! $SWITCHING ]] || rm -rf $SNAPSHOT
    [[ ! $OLD ]] || echo "The old version stays in use, with its people and config." >&2
}

# The first release takes an empty file for a new gallery.
old_opens_gallery() { [[ -s $DOOR_HOME/gallery.db ]] && as_service "$OLD/bin/mgface-edge" people list >/dev/null; }

# HOME: the times of its last admin actions.
admin_log() {
    as_service env MGFACE_HOME="$1" "$OLD/bin/mgface-edge" log --kind admin --json 2>/dev/null |
        sed -E 's/.*"time": ?("[^"]*").*/\1/'
}

# The new version left a gallery that the old one can't read. The copy lacks whatever an admin has done since.
restore_gallery() {
    [[ -f $SNAPSHOT/gallery.db ]] || return
    local before after
    if ! { before=$(admin_log $SNAPSHOT) && after=$(admin_log $DOOR_HOME) && [[ $before == "$after" ]]; }; then
        as_service "$OLD/bin/mgface-edge" door lockdown >/dev/null || { KEEP_SNAPSHOT=1 && return; }
        echo "The gallery is put back as it was before the upgrade, so the door is in lockdown. Repeat the changes" \
            "that 'mgface-edge log --kind admin' shows since then, and run 'mgface-edge door normal'." >&2
    fi
    rm -f $DOOR_HOME/gallery.db*
    mv $SNAPSHOT/gallery.db* $DOOR_HOME
}

enable_screen() {
    step "Setting up the screen"
    make_user mgface-screen video render
    grep -q '^\[screen]' $DOOR_HOME/config.toml || printf '\n[screen]\nenabled = true\n' >>$DOOR_HOME/config.toml
    systemctl --quiet enable mgface-edge-screen
    if has_systemd; then systemctl --no-block restart mgface-edge mgface-edge-screen; fi
}

install_door() {
    OLD='' BEGAN=$(date +%s)
    [[ ! -L $PREFIX/bin ]] || OLD=$(dirname "$(readlink $PREFIX/bin)")
    [[ $OLD || ! -e $PREFIX/bin ]] ||
        fail "$PREFIX was installed by hand" "Stop the service and remove that folder; people and config are elsewhere."
    local kit=$WORK
    if is_prepared; then
        kit=$SOURCE
        unpack_packages
    else
        fetch_packages
        fetch_wheels "$kit"
    fi
    NEW=$PREFIX/releases/$(date +%Y%m%d-%H%M%S)-$$
    make_environment "$NEW" "$kit"
    cp -r "$SOURCE"/{install.sh,systemd,configs,docs} "$NEW"
    make_models "$NEW" "$WORK"
    chmod -R a+rX "$NEW"
    make_home
    rehearse
    switch
    local kept=$NEW
    NEW=''
    rm -rf $SNAPSHOT
    [[ ! $SCREEN ]] || enable_screen
    if has_systemd; then systemctl try-restart mgface-edge-lock; fi
    find $PREFIX/releases -mindepth 1 -maxdepth 1 ! -path "$kept" -exec rm -rf {} +
    has_systemd || say "systemd is not running here, so the door starts at the next boot"
    say "Installed. The config is $DOOR_HOME/config.toml. Next: sudo mgface-edge doctor"
}

remove_program() {
    if has_systemd; then systemctl stop 'mgface-edge*.service'; fi
    rm -f /etc/systemd/system/{,*.wants/}mgface-edge*.service /etc/udev/rules.d/*-mgface-edge*.rules
    rm -rf $PREFIX /usr/local/bin/mgface-edge
    if has_systemd; then systemctl daemon-reload; fi
}

uninstall() {
    step "Removing the program"
    remove_program
    if [[ $PURGE ]]; then
        rm -rf $DOOR_HOME{,-lock} $SNAPSHOT{,.part} $BACKUPS /etc/mgface-edge /etc/systemd/system/mgface-edge*.service.d
        local user
        for user in mgface mgface-screen; do
            if getent passwd $user >/dev/null; then userdel --force $user; fi
        done
        say "Removed, with all people, keys, config, log and the backups in $BACKUPS"
    else
        say "Removed. People, config and log stay in $DOOR_HOME; add --purge to erase them"
    fi
}

finish() {
    trap '' INT TERM HUP PIPE
    trap - ERR
    set +e
    [[ ! $NEW ]] || go_back
    rm -rf "$WORK"
}

main() {
    read_options "$@"
    exec 9>/run/mgface-edge-install.lock
    flock --nonblock 9 || fail "Another install is running" "Wait for it to end."
    STEP=Starting NEW='' SWITCHING='' KEEP_SNAPSHOT=''
    WORK=$(mktemp -d /var/tmp/mgface-edge.XXXXXX) # /tmp may be in memory
    chmod 755 "$WORK"
    trap finish EXIT
    trap '((BASH_SUBSHELL)) || fail "This step failed: $STEP" "Fix the cause shown above, and run this again."' ERR
    if [[ $UNINSTALL ]]; then
        uninstall
    else
        check_platform
        if [[ $PREPARE ]]; then prepare; else install_door; fi
    fi
}

main "$@"
