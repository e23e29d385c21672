#!/usr/bin/env bash
# The part of checks/install.sh that starts the screen's unit. A container has no display, so cage draws in memory.
set -Eeuo pipefail
[[ -d /srv/source && $(systemd-detect-virt --container) == systemd-nspawn ]] || exit 2
trap 'echo "FAILED at line $LINENO"; journalctl -n 40 --no-pager -t env -t mgface-edge' ERR
wait_until() { timeout 120 bash -c "until $1; do sleep 0.5; done"; }

wait_until 'systemctl is-active -q basic.target 2>/dev/null'
mkdir -p /run/systemd/system/mgface-edge-screen.service.d
cat >/run/systemd/system/mgface-edge-screen.service.d/headless.conf <<'END'
[Service]
Environment=WLR_BACKENDS=headless WLR_RENDERER=pixman XDG_RUNTIME_DIR=%t/mgface-edge-screen
PAMName=
TTYPath=
StandardInput=null
END
systemctl daemon-reload
systemctl restart mgface-edge-screen
# An established connection to port 8480, held by the screen's user.
wait_until "grep -qE ':2120 01 .* $(id -u mgface-screen) ' /proc/net/tcp"
sleep 15
[[ $(systemctl show --value -p NRestarts mgface-edge-screen) == 0 ]]
if command -v grim; then
    XDG_RUNTIME_DIR=/run/mgface-edge-screen WAYLAND_DISPLAY=wayland-0 grim /srv/screen.png
fi
echo "PASSED: cage and Chromium start, load the screen and stay up"
