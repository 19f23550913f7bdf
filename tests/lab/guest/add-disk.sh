# Makes a block device and its links. Arguments: MAJOR MINOR NAME LINK...
device=/dev/$3
mknod -m 660 "$device" b "$1" "$2"
chgrp disk "$device"
shift 3
for link in "$@"; do
    mkdir -p "${link%/*}"
    ln -sr "$device" "$link"
done
