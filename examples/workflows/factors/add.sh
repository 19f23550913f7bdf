#!/bin/sh
# Adds up files of `COUNT SIZE` lines.
awk '{ sums[$2] += $1 } END { for (size in sums) print sums[size], size }' "$@" | sort -n -k 2
