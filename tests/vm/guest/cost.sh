# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Prints the instructions that a call takes, in a guest whose clock counts them.
set -e -o pipefail
insmod /modules/ktr.ko mask=gen clock=cycles
insmod /modules/ktr_cost.ko
echo "instructions for each call"
dmesg | sed -n 's/.*cost: \([0-9]*\) /\1\t/p' | grep .
