# Rules that imitate `genrule` source this file.
set -euo pipefail
