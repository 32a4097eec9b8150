# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Guests that the harness must not pass: one ends quietly, the other warns.
case $1 in
silent) poweroff -f ;;
warning) insmod /modules/ktr_warn.ko ;;
esac
