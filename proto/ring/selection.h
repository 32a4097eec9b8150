/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions read and replace the mask and the rules of a control file.
 * struct ktr_selection describes how they are kept.
 */
#ifndef KTR_RING_SELECTION_H
#define KTR_RING_SELECTION_H

#include "proto/ring/control_file.h"

/*
 * Reads what is in force, with or without the lock. The descriptor may be
 * negative, for the defaults. Returns true if it left out rules that had ended.
 */
bool ktr_selection_read(int fd, struct ktr_selection *selection);

/* Puts a selection in force. The edit holds the lock. */
void ktr_edit_selection(struct ktr_edit *edit,
			const struct ktr_selection *selection);

/* Replaces the rules, and keeps the mask. */
void ktr_edit_rules(struct ktr_edit *edit, const struct ktr_rules *rules);

/* As ktr_control_value and ktr_edit_value, but for the mask too. */
void ktr_setting_read(int fd, const struct ktr_control *control,
		      enum ktr_tunable tunable, union ktr_value *value);
void ktr_edit_setting(struct ktr_edit *edit, enum ktr_tunable tunable,
		      const union ktr_value *value);

#endif
