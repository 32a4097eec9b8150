/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Every step of a change leaves the file usable, because its writer may be
 * killed after any of them. The store of the epoch is the one that counts.
 */
#include "proto/ring/selection.h"

#include <unistd.h>

#include "kernel/core/rule.h"
#include "kernel/core/tunable.h"
#include "kernel/user/os.h"
#include "proto/ring/source_internal.h"

#define HEAD_BYTES offsetof(struct ktr_selection, rules.rules)
/* A reader gives up on a writer that changes the epoch without pause. */
#define READ_TRIES 100

static uint64_t now_ns(void)
{
	return (uint64_t)ktr_os_time_ns(CLOCK_MONOTONIC);
}

static bool read_all(int fd, void *to, size_t bytes, size_t offset)
{
	return pread(fd, to, bytes, (off_t)offset) == (ssize_t)bytes;
}

static bool read_copy(int fd, uint64_t epoch, struct ktr_selection *selection)
{
	const size_t offset = ktr_selection_offset(epoch);

	return epoch != 0 && read_all(fd, selection, HEAD_BYTES, offset) &&
	       selection->rules.count <= KTR_RULES_MAX &&
	       read_all(fd, selection->rules.rules,
			selection->rules.count * sizeof(struct ktr_rule),
			offset + HEAD_BYTES);
}

static void read_as_stored(int fd, struct ktr_control *control,
			   struct ktr_selection *selection)
{
	uint64_t epoch;

	for (int tries = 0; tries < READ_TRIES; tries++) {
		if (!read_all(fd, control, sizeof(*control), 0))
			memset(control, 0, sizeof(*control));
		if (!read_copy(fd, control->epochs[0], selection))
			memset(selection, 0, HEAD_BYTES);
		if (!read_all(fd, &epoch, sizeof(epoch),
			      offsetof(struct ktr_control, epochs)) ||
		    epoch == control->epochs[0])
			return;
	}
}

/* Pids and the monotonic clock start again with each boot. */
static void drop_other_boot(struct ktr_selection *selection)
{
	struct ktr_rules *rules = &selection->rules;
	uint8_t boot_id[KTR_ID_BYTES];

	ktr_os_boot_id(boot_id);
	if (ktr_selection_is_of_boot(selection, boot_id))
		return;
	for (uint32_t i = rules->count; i-- > 0;)
		if (rules->rules[i].duration_ns != 0 ||
		    rules->rules[i].pid != 0)
			ktr_rules_remove(rules, i);
}

bool ktr_selection_read(int fd, struct ktr_selection *selection)
{
	struct ktr_text nowhere = ktr_text_over(NULL, 0);
	struct ktr_control control;
	union ktr_value value;
	uint32_t writes, stored;

	read_as_stored(fd, &control, selection);
	writes = control.writes[KTR_TUNE_MASK];
	if ((int32_t)(writes - selection->mask_writes) > 0 ||
	    ktr_mask_check(&selection->mask, &nowhere) != 0) {
		selection->mask_writes = writes;
		selection->mask = (struct ktr_mask){
			.bits = control.numbers[KTR_TUNE_MASK]
		};
	}
	if (selection->mask_writes == 0) {
		ktr_tunable_default(KTR_TUNE_MASK, &value);
		selection->mask = value.mask;
	}
	stored = selection->rules.count;
	if (stored != 0)
		drop_other_boot(selection);
	ktr_rules_expire(&selection->rules, now_ns());
	return selection->rules.count != stored;
}

static void write_copy(struct ktr_edit *edit, const void *data, size_t bytes,
		       size_t offset)
{
	const ssize_t written =
		edit->failure == 0
			? pwrite(edit->fd, data, bytes, (off_t)offset)
			: (ssize_t)bytes;

	if (written != (ssize_t)bytes)
		edit->failure = written < 0 ? -errno : -ENOSPC;
}

/* Taking it from the clock keeps it new even if the file has been emptied. */
static uint64_t epoch_after(uint64_t epoch)
{
	const uint64_t step = 2 * KTR_EPOCH_SECOND;
	const uint64_t by_clock = (uint64_t)ktr_time_now() / step;
	const uint64_t by_count = epoch / step + 1;

	return (by_clock > by_count || by_count > UINT64_MAX / step / 2
			? by_clock
			: by_count) *
		       step +
	       (~epoch & KTR_EPOCH_SECOND);
}

/* Programs of 0.1.0 know only these fields. */
static void copy_mask_to_control(struct ktr_edit *edit,
				 const struct ktr_selection *selection)
{
	struct ktr_control *control = &edit->control;
	const uint32_t before = control->writes[KTR_TUNE_MASK];
	const uint32_t after = selection->mask_writes;

	if (before == after)
		return;
	control->numbers[KTR_TUNE_MASK] = selection->mask.bits;
	KTR_EDIT_SAVE(edit, numbers[KTR_TUNE_MASK]);
	control->mask_watches[after % KTR_MASK_WATCHES] = 0;
	KTR_EDIT_SAVE(edit, mask_watches[after % KTR_MASK_WATCHES]);
	control->mask_watches[before % KTR_MASK_WATCHES] = UINT64_MAX;
	KTR_EDIT_SAVE(edit, mask_watches[before % KTR_MASK_WATCHES]);
	control->writes[KTR_TUNE_MASK] = after;
	KTR_EDIT_SAVE(edit, writes[KTR_TUNE_MASK]);
}

void ktr_edit_selection(struct ktr_edit *edit,
			const struct ktr_selection *selection)
{
	struct ktr_control *control = &edit->control;
	const uint64_t epoch = epoch_after(control->epochs[0]);
	const uint64_t gate =
		ktr_rules_gate(&selection->rules, &selection->mask, now_ns());
	uint8_t boot_id[KTR_ID_BYTES];

	ktr_os_boot_id(boot_id);
	write_copy(edit, selection,
		   HEAD_BYTES +
			   selection->rules.count * sizeof(struct ktr_rule),
		   ktr_selection_offset(epoch));
	write_copy(edit, boot_id, sizeof(boot_id),
		   ktr_selection_offset(epoch) +
			   offsetof(struct ktr_selection, boot_id));
	/* Until the epoch has changed, the gate must suit both selections. */
	control->gate |= gate;
	KTR_EDIT_SAVE(edit, gate);
	control->epochs[0] = epoch;
	control->epochs[1] = epoch | KTR_EPOCH_TWIN;
	KTR_EDIT_SAVE(edit, epochs);
	control->gate = gate;
	KTR_EDIT_SAVE(edit, gate);
	copy_mask_to_control(edit, selection);
}

void ktr_setting_read(int fd, const struct ktr_control *control,
		      enum ktr_tunable tunable, union ktr_value *value)
{
	struct ktr_selection selection;

	ktr_control_value(control, tunable, value);
	if (tunable != KTR_TUNE_MASK)
		return;
	(void)ktr_selection_read(fd, &selection);
	value->mask = selection.mask;
}

void ktr_edit_setting(struct ktr_edit *edit, enum ktr_tunable tunable,
		      const union ktr_value *value)
{
	struct ktr_selection selection;

	if (tunable != KTR_TUNE_MASK) {
		ktr_edit_value(edit, tunable, value);
		return;
	}
	(void)ktr_selection_read(edit->fd, &selection);
	selection.mask = value->mask;
	if (++selection.mask_writes == 0)
		selection.mask_writes = 1;
	ktr_edit_selection(edit, &selection);
}

void ktr_edit_rules(struct ktr_edit *edit, const struct ktr_rules *rules)
{
	struct ktr_selection selection;

	(void)ktr_selection_read(edit->fd, &selection);
	selection.rules = *rules;
	ktr_edit_selection(edit, &selection);
}
