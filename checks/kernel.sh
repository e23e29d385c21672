#!/usr/bin/env bash
# Boots Debian's kernel under qemu, to try gpiod on gpio-mockup, evdev on uinput, and the stick's options on real FAT.
# The guest sees this machine's files read-only, and has no network. It changes nothing outside WORK.
# It needs x86-64 Debian with qemu-system-x86, gcc, make, cpio, kmod, dosfstools and exfatprogs.
#
# usage: checks/kernel.sh WORK
set -euo pipefail
REPO=$(dirname "$(dirname "$(realpath "$0")")")
mkdir -p "$1" && cd "$1"
WORK=$PWD ROOT=$PWD/packages

if [[ ! -d $ROOT ]]; then
    version=$(apt-cache depends linux-image-amd64 | sed -n 's/.*Depends: linux-image-//p')
    series=${version%.*}
    apt-get -qq download busybox-static "linux-"{image,headers}"-$version" "linux-headers-${version%-*}-common" \
        "linux-"{source,kbuild}"-$series"
    for package in *.deb; do dpkg -x "$package" "$ROOT.part"; done
    mv "$ROOT.part" "$ROOT"
fi
version=$(ls "$ROOT/lib/modules")

# Debian builds neither gpio-mockup nor the simulated interrupts that it needs.
if [[ ! -f module/mockup.ko ]]; then
    mkdir -p module
    source=$(basename "$ROOT"/usr/src/linux-source-*.tar.xz .tar.xz)
    tar -C module -xf "$ROOT/usr/src/$source.tar.xz" --occurrence --transform 's|.*/||' \
        "$source"/{drivers/gpio/gpio-mockup.c,drivers/gpio/gpiolib.h,kernel/irq/irq_sim.c}
    sed -i 's/handle_simple_irq(irq_to_desc(irqnum))/generic_handle_irq(irqnum)/' module/irq_sim.c # not for modules
    printf '%s\n' 'obj-m := mockup.o' 'mockup-y := gpio-mockup.o irq_sim.o' >module/Kbuild
    make -s -C "$ROOT"/usr/src/linux-headers-*-common O="$ROOT/usr/src/linux-headers-$version" M="$WORK/module" modules
fi
[[ -f $ROOT/lib/modules/$version/modules.dep ]] || depmod -b "$ROOT" "$version"

rm -rf initrd ./*.img
mkdir -p initrd/{bin,host}
cp "$ROOT/bin/busybox" initrd/bin
mapfile -t modules < <(modprobe -d "$ROOT" -S "$version" -aD virtio_pci virtio_blk 9p 9pnet_virtio vfat exfat \
    nls_cp437 nls_ascii nls_utf8 evdev uinput | awk '!seen[$2]++ {print $2}')
cp "${modules[@]}" module/mockup.ko initrd
cat >initrd/init <<END
#!/bin/busybox sh
/bin/busybox --install /bin
for module in ${modules[*]##*/}; do insmod /\$module; done
insmod /mockup.ko gpio_mockup_ranges=-1,4,-1,28
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
for mount in proc:proc sysfs:sys devtmpfs:dev tmpfs:run debugfs:sys/kernel/debug; do
    mount -t \${mount%:*} none /host/\${mount#*:}
done
chroot /host "$REPO/.venv/bin/python" -B "$REPO/checks/in_the_kernel.py"
poweroff -f
END
chmod +x initrd/init
(cd initrd && find . | cpio --quiet -o -H newc) >initrd.cpio
truncate -s 64M fat.img exfat.img
mkfs.vfat -F 32 fat.img >/dev/null
mkfs.exfat exfat.img >/dev/null

qemu-system-x86_64 -accel tcg -m 768 -nodefaults -display none -serial stdio -no-reboot \
    -kernel "$ROOT/boot/vmlinuz-$version" -initrd initrd.cpio -append 'console=ttyS0 loglevel=1 panic=-1' \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -drive file=fat.img,format=raw,if=virtio -drive file=exfat.img,format=raw,if=virtio </dev/null | tee output
grep -q 'ALL PASSED' output
