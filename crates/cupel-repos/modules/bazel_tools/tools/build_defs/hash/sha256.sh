#!/bin/sh
# sha256 FILE OUTPUT writes the digest in hexadecimal, with no newline.
set -e
line=$(sha256sum < "$1")
printf %s "${line%% *}" > "$2"
