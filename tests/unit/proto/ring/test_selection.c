/* SPDX-License-Identifier: BSD-2-Clause */
/* The mask and the rules in a control file, after a killed writer or a boot. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/core/rule.h"
#include "kernel/user/os.h"
#include "proto/ring/directory_rules.h"
#include "proto/ring/selection.h"
#include "tests/unit/support/suite.h"

static struct ktr_source *source;
static struct ktr_selection selection;
static struct ktr_edit edit;

static void begin(void)
{
	ck_assert_int_eq(ktr_source_open(&source, suite_directory(),
					 KTR_SOURCE_CREATE, NULL),
			 0);
}

static void finish(void)
{
	ktr_source_close(source);
}

static void add(struct ktr_rule rule)
{
	rule.action = KTR_RULE_ON;
	ck_assert_int_eq(ktr_directory_switch(source, &rule, NULL), 0);
}

/* Each selection has one class, in its mask and in every rule. */
static _Noreturn void write_for_ever(int ready)
{
	for (uint32_t n = 0;; n++) {
		selection.mask.bits = 1ULL << n % 32;
		selection.mask_writes = n + 1;
		selection.rules.count = 1 + n % KTR_RULES_MAX;
		for (uint32_t i = 0; i < selection.rules.count; i++)
			selection.rules.rules[i] =
				(struct ktr_rule){ .action = KTR_RULE_ON,
						   .classes = selection.mask };
		if (ktr_edit_begin(&edit, source, KTR_EDIT_TRIES) != 0)
			_exit(1);
		ktr_edit_selection(&edit, &selection);
		if (ktr_edit_end(&edit) != 0 ||
		    (n == 0 && write(ready, "", 1) != 1))
			_exit(1);
	}
}

START_TEST(a_killed_writer_leaves_a_whole_selection_and_no_lock)
{
	int ready[2], status;
	pid_t writer;
	char byte;

	ck_assert_int_eq(pipe(ready), 0);
	writer = fork();
	ck_assert_int_ge(writer, 0);
	if (writer == 0)
		write_for_ever(ready[1]);
	(void)close(ready[1]);
	ck_assert_int_eq(read(ready[0], &byte, 1), 1);
	(void)close(ready[0]);
	(void)usleep((useconds_t)(50 * _i));
	ck_assert_int_eq(kill(writer, SIGKILL), 0);
	ck_assert_int_eq(waitpid(writer, &status, 0), writer);
	ck_assert(WIFSIGNALED(status));

	ck_assert_int_eq(ktr_edit_begin(&edit, source, 1), 0);
	(void)ktr_selection_read(edit.fd, &selection);
	ck_assert_uint_eq(selection.mask.bits,
			  1ULL << (selection.mask_writes - 1) % 32);
	ck_assert_uint_eq(selection.mask.bits,
			  1ULL << (selection.rules.count - 1));
	for (uint32_t i = 0; i < selection.rules.count; i++)
		ck_assert_uint_eq(selection.rules.rules[i].classes.bits,
				  selection.mask.bits);
	ck_assert_uint_ne(edit.control.gate & selection.mask.bits, 0);
	ck_assert_int_eq(ktr_edit_end(&edit), 0);
}
END_TEST

START_TEST(deadlines_and_pids_do_not_outlive_a_boot)
{
	static const uint8_t other_boot[KTR_ID_BYTES] = { 1 };

	add((struct ktr_rule){ .classes.bits = KTR_NET });
	add((struct ktr_rule){ .classes.bits = KTR_VM, .pid = 1 });
	add((struct ktr_rule){ .classes.bits = KTR_VFS,
			       .duration_ns = KTR_NS_PER_HOUR });
	ck_assert_int_eq(ktr_directory_rules(source, &selection.rules, NULL),
			 0);
	ck_assert_uint_eq(selection.rules.count, 3);
	ck_assert_int_eq(ktr_edit_begin(&edit, source, 1), 0);
	ck_assert_int_eq(
		pwrite(edit.fd, other_boot, KTR_ID_BYTES,
		       (off_t)ktr_selection_offset(edit.control.epochs[0])),
		KTR_ID_BYTES);
	ck_assert_int_eq(ktr_edit_end(&edit), 0);

	ck_assert_int_eq(ktr_directory_rules(source, &selection.rules, NULL),
			 0);
	ck_assert_uint_eq(selection.rules.count, 1);
	ktr_watch_control(source, &edit.control);
	ck_assert_uint_eq(edit.control.gate, KTR_NET);
}
END_TEST

START_TEST(the_rule_of_a_dead_process_gives_way_in_a_full_list)
{
	add((struct ktr_rule){ .classes.bits = KTR_NET,
			       .pid = (uint32_t)getpid() });
	add((struct ktr_rule){ .classes.bits = KTR_NET, .pid = INT32_MAX });
	for (uint32_t line = 1; line < KTR_RULES_MAX; line++)
		add((struct ktr_rule){ .classes.bits = KTR_NET, .line = line });
	ck_assert_int_eq(ktr_directory_rules(source, &selection.rules, NULL),
			 0);
	ck_assert_uint_eq(selection.rules.rules[0].pid, (uint32_t)getpid());
	ck_assert_uint_eq(selection.rules.rules[1].line, 1);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_checked_fixture(tests, begin, finish);
	tcase_add_loop_test(
		tests, a_killed_writer_leaves_a_whole_selection_and_no_lock, 0,
		20);
	tcase_add_test(tests, deadlines_and_pids_do_not_outlive_a_boot);
	tcase_add_test(tests,
		       the_rule_of_a_dead_process_gives_way_in_a_full_list);
}
