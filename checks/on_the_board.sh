#!/usr/bin/env bash
# The part of checks/install.sh that runs inside the booted root, which has no network. Only the camera is a fake.
set -Eeuo pipefail
[[ -d "/srv/the kit" && $(systemd-detect-virt --container) == systemd-nspawn ]] || exit 2
trap 'echo "FAILED at line $LINENO"; journalctl -n 30 --no-pager -u mgface-edge' ERR
HOME_DIR=/var/lib/mgface-edge SECRET=/etc/mgface-edge/secrets/mqtt-password
LOGIN=(-h 127.0.0.1 -u door -P 'open sesame')

install_kit() { bash "/srv/the kit/install.sh"; }
show() { cp "/srv/$1.bmp" /srv/scene/next && mv /srv/scene/next /srv/scene/scene.bmp; }
main_pid() { systemctl show --value -p MainPID mgface-edge; }
passed() { echo "PASSED: $*"; }
fails() { if "$@"; then return 1; fi; }
wait_until() { timeout 60 bash -c "until $1; do sleep 0.1; done"; }

# TITLE COMMAND...: the member stands there once COMMAND has run. Prints the time from its start to the unlock.
time_unlock() {
    local count began
    count=$(wc -l </srv/unlocks) began=$(date +%s.%N)
    "${@:2}"
    show member
    wait_until "((\$(wc -l </srv/unlocks) > $count))"
    passed "$1: an unlock after $(tail -1 /srv/unlocks | awk "{printf \"%.1f\", \$1 - $began}") s"
    show empty
    sleep 3
}

# PYTHON: a kit whose service does that and dies.
make_bad_kit() {
    rm -rf /srv/bad-kit
    cp -al "/srv/the kit" /srv/bad-kit
    python3 - "$1" <<'END'
import sys
from zipfile import ZipFile
with ZipFile("/srv/bad-kit/wheels/bad-1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("bad.pth", f"import os; os.environ.pop('NOTIFY_SOCKET', 0) and ({sys.argv[1]}, os._exit(1))")
    wheel.writestr("bad-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: bad\nVersion: 1\n")
    wheel.writestr("bad-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr("bad-1.dist-info/RECORD", "")
END
}

# PYTHON COMMAND: an admin runs COMMAND on the new version, whose service then does PYTHON and dies.
fail_upgrade_after() {
    make_bad_kit "os.system('touch started; until rm go 2>/dev/null; do sleep 0.1; done'), $1"
    rm -f $HOME_DIR/{started,go}
    bash /srv/bad-kit/install.sh &
    local upgrade=$!
    timeout 600 bash -c "until [[ -e $HOME_DIR/started ]]; do sleep 0.2; done"
    bash -ec "$2"
    touch $HOME_DIR/go
    fails wait $upgrade
    rm -f $HOME_DIR/{started,go}
    systemctl is-active mgface-edge
    [[ ! -e $HOME_DIR.before-upgrade ]]
}

wait_until 'systemctl is-active -q basic.target 2>/dev/null'
if [[ -d /srv/previous-kit ]]; then bash /srv/previous-kit/install.sh; else install_kit; fi
mgface-edge enroll /srv/Grace_Hopper.jpg
mgface-edge enroll /srv/Eileen_Collins.png
fail_upgrade_after 0 'mgface-edge people suspend "Grace Hopper"; mgface-edge people erase --yes "Eileen Collins"'
mgface-edge people list --json | python3 -c "import json, sys; [one] = json.load(sys.stdin); assert one['suspended']"
[[ $(mgface-edge log --kind admin --json | grep -cE 'suspend|erase') == 2 ]]
passed "a suspension, an erasure and their log entries outlive a failed upgrade"
fail_upgrade_after "open('gallery.db', 'w')" 'mgface-edge people edit "Grace Hopper" --valid-until 2099-01-01'
mgface-edge door status | grep lockdown
passed "a gallery that had to be put back, and lacks a change, leaves the door in lockdown"
mgface-edge door normal
install_kit
mgface-edge people resume "Grace Hopper"
mgface-edge door status | grep camera_silent
passed "installed with no network, and running with no camera"
systemd-analyze verify /etc/systemd/system/mgface-edge*.service 2>&1 | fails grep .
systemd-analyze security --threshold=20 mgface-edge | tail -1

echo "127.0.0.1 $(uname -n)" >>/etc/hosts
useradd --create-home admin
echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin
install -m 600 -o admin /srv/Grace_Hopper.jpg /home/admin
fails runuser -u admin -- mgface-edge door lockdown
for command in "enroll /home/admin/Grace_Hopper.jpg" "door lockdown" "door normal" "door confirm-clock"; do
    # shellcheck disable=SC2086
    runuser -u admin -- sudo mgface-edge $command
done
[[ ! $(find $HOME_DIR ! -user mgface) ]]
passed "sudo reaches the service's gallery, and leaves nothing of root's"

token=$(mgface-edge tokens add check --role admin)
wait_until '(: >/dev/tcp/127.0.0.1/8481) 2>/dev/null'
python3 - "$token" <<'END'
import sys
from urllib.request import Request, urlopen
photo, login = open("/srv/Grace_Hopper.jpg", "rb").read(), {"Authorization": f"Bearer {sys.argv[1]}"}
assert b"Grace Hopper" in urlopen(Request("http://127.0.0.1:8481/api/v1/shortlist", photo, login)).read()
END
passed "the worker for uploaded pictures runs inside the sandbox"

# picamera2 goes where apt puts it, and the broker's password where only root can read it.
systemctl stop mgface-edge
mkdir -p /srv/scene /usr/lib/python3/dist-packages /etc/systemd/system/mgface-edge.service.d
cp /srv/cameras.py /usr/lib/python3/dist-packages/picamera2.py
show empty
printf '[Service]\nEnvironment=FAKE_PI_SCENE=/srv/scene\n' >/etc/systemd/system/mgface-edge.service.d/fake.conf
mosquitto_passwd -b -c /etc/mosquitto/logins door 'open sesame'
chown mosquitto /etc/mosquitto/logins
printf 'listener 1883 127.0.0.1\npassword_file /etc/mosquitto/logins\n' >/etc/mosquitto/conf.d/door.conf
(umask 077 && echo 'open sesame' >$SECRET)
printf '[mqtt]\nusername = "door"\npassword_file = "%s"\n[liveness]\nenabled = false\n' $SECRET >$HOME_DIR/config.toml
cp $HOME_DIR/config.toml /srv/config.toml
systemctl daemon-reload
systemctl restart mosquitto
: >/srv/unlocks
while sleep 0.2; do stdbuf -oL mosquitto_sub "${LOGIN[@]}" -t mgface/front/unlock || true; done 2>/dev/null |
    while read -r; do date +%s.%N; done >>/srv/unlocks 2>&1 &
time_unlock "a restart, with the password as a credential" systemctl restart mgface-edge
mgface-edge doctor --test-unlock

time_unlock "kill -9" kill -9 "$(main_pid)"
echo -n blocked >/srv/scene/fault
wait_until 'mgface-edge door status | grep -q camera_silent'
time_unlock "a camera that hung" rm /srv/scene/fault
restart_broker() {
    systemctl restart mosquitto
    wait_until "mosquitto_sub ${LOGIN[*]@Q} -t mgface/front/status -C 1 | grep -q online"
    sleep 1 # for the listener
}
time_unlock "a restarted broker" restart_broker
time_unlock "a hung main loop, by the watchdog" kill -STOP "$(main_pid)"

pid=$(main_pid)
echo 'nonsense' >>$HOME_DIR/config.toml
systemctl reload mgface-edge
wait_until 'journalctl -u mgface-edge | grep -q "old config stays"'
fails install_kit
[[ $(main_pid) == "$pid" ]]
passed "a bad config is refused by a reload and by an upgrade, and the door was never stopped"
cp /srv/config.toml $HOME_DIR/config.toml

# A version that passes its rehearsal, and then as a service ruins the gallery and dies.
make_bad_kit "open('gallery.db', 'w')"
release=$(readlink /opt/mgface-edge/bin)
fails bash /srv/bad-kit/install.sh
[[ $(readlink /opt/mgface-edge/bin) == "$release" ]]
time_unlock "the old version, after a new one failed" true

install_kit
[[ $(readlink /opt/mgface-edge/bin) != "$release" && ! -e $release ]]
cmp /srv/config.toml $HOME_DIR/config.toml
time_unlock "an upgrade kept people and config" true

lines=$(journalctl -u mgface-edge | wc -l) written=$(awk '/^write_bytes/ {print $2}' "/proc/$(main_pid)/io")
sleep 35
time_unlock "a quiet spell" true
[[ $(journalctl -u mgface-edge | wc -l) == "$lines" ]]
passed "the journal is quiet; $(awk "/^write_bytes/ {print \$2 - $written}" "/proc/$(main_pid)/io") bytes were written"

cp /opt/mgface-edge/install.sh /srv/uninstall.sh
bash /opt/mgface-edge/install.sh --uninstall
[[ -s $HOME_DIR/gallery.db && ! $(find /opt /etc/systemd /etc/udev /usr/local -name '*mgface*' ! -name '*.d') ]]
fails pgrep -u mgface
bash /srv/uninstall.sh --uninstall --purge
[[ ! -e $HOME_DIR && ! -e $SECRET ]]
passed "uninstalled, and then purged"
