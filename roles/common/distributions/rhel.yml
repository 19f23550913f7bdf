---
# Untested. Rocky Linux and the other relatives of RHEL.
install: dnf install --assumeyes "$@"
python_package: python3
jdk_package: java-{}-openjdk-devel
