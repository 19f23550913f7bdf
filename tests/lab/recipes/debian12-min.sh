# A minimal Debian with sshd and Python, and no Java.
export DEBIAN_FRONTEND=noninteractive

apt-get install --yes python3
