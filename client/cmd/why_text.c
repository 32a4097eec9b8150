/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The sentences of "ktrctl why", which its text and its JSON share. They keep
 * what was recorded apart from what is inferred.
 */
#include "client/cmd/why.h"

#include <string.h>

#include "client/print/lines.h"
#include "client/print/shell_command.h"
#include "kernel/core/escape.h"
#include "kernel/core/writer_kind.h"
#include "proto/util/value.h"

#define BOOT_ID_DIGITS 12

static void add(struct ktr_text *out, const char *words)
{
	ktr_text_add_string(out, words);
}

/* Only these have the same numbers on Linux and on FreeBSD. */
static const char *const signal_names[] = {
	[1] = "SIGHUP",	  [2] = "SIGINT",   [3] = "SIGQUIT",  [4] = "SIGILL",
	[5] = "SIGTRAP",  [6] = "SIGABRT",  [8] = "SIGFPE",   [9] = "SIGKILL",
	[11] = "SIGSEGV", [13] = "SIGPIPE", [14] = "SIGALRM", [15] = "SIGTERM",
};

static void add_signal(const struct why *why, struct ktr_text *out)
{
	const char *name = why->signal_name;

	if (name[0] == '\0' &&
	    why->signal < sizeof(signal_names) / sizeof(*signal_names) &&
	    signal_names[why->signal] != NULL)
		name = signal_names[why->signal];
	add(out, "signal ");
	ktr_text_add_unsigned(out, why->signal);
	if (name[0] != '\0') {
		add(out, " (");
		add(out, name);
		add(out, ")");
	}
}

static void add_subject(const struct why_subject *subject, struct ktr_text *out)
{
	const struct stream_end *row = subject->row;
	const struct ktr_stream *stream = &row->account->stream;
	const struct ktr_writer_kind *kind = ktr_writer_kind(stream->writer);

	ktr_escape(out, row->origin, strlen(row->origin));
	if (row->boot != NULL) {
		add(out, ", boot ");
		ktr_text_add_signed(out, row->boot->number);
	}
	if (!subject->is_boot && kind->is_kernel) {
		add(out, ", ");
		add(out, kind->name);
		add(out, " kernel");
	} else if (!subject->is_boot) {
		add(out, ", ");
		ktr_escape(out, stream->comm, strlen(stream->comm));
		add(out, "[");
		ktr_text_add_unsigned(out, stream->pid);
		add(out, "]");
	}
	add(out, ": ");
}

static void add_cause(const struct why *why, struct ktr_text *out)
{
	const struct end *end = &why->subject.end;

	if (end->cause == KTR_END_CAUSE_SIGNAL)
		add_signal(why, out);
	else if (end->cause == KTR_END_CAUSE_RESET)
		add(out, "reset with no word");
	else if (end_cause_words(end) != NULL)
		add(out, end_cause_words(end));
	else if (end->state == END_UNCLEAN)
		add(out, "ended with no recorded cause");
	else
		add(out, end_state_name(end->state));
}

/* Says what a cause means, where its name is not enough. */
static const char *meaning_of(const struct why *why)
{
	const struct why_subject *subject = &why->subject;

	if (subject->end.lost)
		return "\nThe trace breaks off. The machine hung or lost power "
		       "or "
		       "its network, or its ktrd was killed.";
	if (subject->end.cause == KTR_END_CAUSE_DUMP)
		return "\nThe trace ends where the dump was taken, and no end "
		       "had been recorded.";
	if (subject->end.of_boot && !subject->is_boot)
		return "\nThe process has no end of its own, so this is the "
		       "end "
		       "of its boot.";
	if (subject->end.cause == KTR_END_CAUSE_RESET)
		return "\nThe machine came back, and had kept no report. That "
		       "fits a hang, a watchdog or a loss of power.";
	if (subject->end.state == END_RUNNING)
		return "\nIt has not ended. A hung host counts as running "
		       "until "
		       "its connection times out.";
	if (subject->end.state == END_STOPPED &&
	    subject->end.cause == KTR_END_CAUSE_UNKNOWN)
		return "\nThe recording ended in good order, and says nothing "
		       "of "
		       "what came after.";
	return "";
}

void why_text_summary(const struct why *why, struct ktr_text *out)
{
	add_subject(&why->subject, out);
	add_cause(why, out);
	add(out, why->subject.end.state == END_RUNNING ? ", last heard at "
						       : " at ");
	ktr_text_add(out, ktr_time_text(why->subject.last_ns).text,
		     KTR_TIME_TEXT_LENGTH - strlen("000000Z"));
	add(out, "Z.");
	add(out, meaning_of(why));
	if (why->inferred == KTR_END_CAUSE_UNKNOWN)
		return;
	add(out, "\nInferred from the words below, and not recorded: ");
	if (why->inferred == KTR_END_CAUSE_SIGNAL)
		add_signal(why, out);
	else
		add(out,
		    end_cause_words(&(struct end){ .cause = why->inferred }));
	add(out, ".");
}

/* A boot is named by its id, since its number changes at the next boot. */
void why_text_command(const struct why *why, struct ktr_text *out)
{
	const struct invocation *call = why->reading->call;
	const struct stream_end *row = why->subject.row;
	struct ktr_id_text boot = ktr_id_text(row->account->stream.boot_id);
	const char *key, *value;

	boot.text[BOOT_ID_DIGITS] = '\0';
	shell_command_export(out, call);
	shell_command_option(out, "host", row->origin);
	if (row->boot != NULL)
		shell_command_option(out, "boot", boot.text);
	if (why->words.from_log) {
		why_log_filter(why, &key, &value);
		shell_command_option(out, key, value);
	} else {
		add(out, " --pid ");
		ktr_text_add_unsigned(out, row->account->stream.pid);
	}
	shell_command_option(out, "since",
			     ktr_time_text(why->words.since_ns).text);
}

static const char *remedy_of(enum ktr_loss loss)
{
	switch (loss) {
	case KTR_LOSS_OVERWRITTEN:
	case KTR_LOSS_LAPPED:
		return "Raise debug.ktr.entries, or record fewer classes.";
	case KTR_LOSS_FROZEN:
		return "An oops froze the rings. They go on recording while a "
		       "ktrd reads them.";
	case KTR_LOSS_EXPIRED:
		return "Raise ktrd's --max-size or --max-age.";
	case KTR_LOSS_BACKLOG:
		return "Give the sender a --store to wait in.";
	case KTR_LOSS_PENDING:
		return "They wait in the sender's store, and follow while it "
		       "is connected.";
	case KTR_LOSS_UNSTORED:
		return "Make room on the disk of the store.";
	case KTR_LOSS_DAMAGED:
	case KTR_LOSS_UNREADABLE:
		return "'ktrctl verify' checks a store's files.";
	default:
		return "ktrctl(1) explains each kind of gap.";
	}
}

static void add_losses(const struct why *why, struct ktr_text *out)
{
	for (enum ktr_loss kind = 0; kind < WHY_LOSS_KINDS; kind++) {
		const struct why_loss *loss = &why->losses[kind];

		if (loss->gaps == 0)
			continue;
		add(out, "The trace ");
		lines_add_loss(out, &(struct ktr_gap){ .count = loss->events,
						       .loss = kind });
		if (loss->cause != NULL) {
			add(out, ": ");
			add(out, loss->cause->reason);
			add(out, "; ");
			add(out, loss->cause->remedy);
			add(out, ".");
		} else {
			add(out, ". ");
			add(out, remedy_of(kind));
		}
		add(out, "\n");
	}
}

/* True if a kernel's stream of the boot died with events that nobody read. */
static bool lacks_last_events(const struct why *why)
{
	if (why->ends.unsent)
		return false;
	for (size_t i = 0; i < why->ends.count; i++) {
		const struct stream_end *row = &why->ends.list[i];
		const struct ktr_stream *stream = &row->account->stream;

		if (why_shares_boot(why, row) &&
		    ktr_writer_kind(stream->writer)->is_kernel &&
		    row->account->end == KTR_END_DIED &&
		    stream->writer != KTR_WRITER_KERNEL_LOG &&
		    stream->end_code == KTR_END_CODE_RECOVERED)
			return false;
	}
	return true;
}

static void add_boot_doubts(const struct why *why, struct ktr_text *out)
{
	const struct why_subject *subject = &why->subject;

	if (subject->end.lost && subject->row->boot->number == 0)
		add(out,
		    "The machine has not come back. When it does, its ktrd "
		    "adds the cause and what the kernel kept.\n");
	else if (subject->end.lost)
		add(out,
		    "The machine came back, but has not yet spoken of this "
		    "boot. Its ktrd needs a kernel source and a --store for "
		    "that.\n");
	else if (!subject->is_boot)
		add(out,
		    "The process's last milliseconds may not have left the "
		    "machine.\n");
	else if (lacks_last_events(why))
		add(out,
		    "No rings were recovered from persistent memory, so the "
		    "last milliseconds may be missing. On Linux, load ktr.ko "
		    "and boot with reserve_mem= or memmap=, as in "
		    "ktr-linux(4). On FreeBSD, set dumpdev.\n");
	if (why_log(why) == NULL)
		add(out,
		    "The kernel's log is not in this trace. ktrd records it "
		    "with --source kmsg.\n");
	else if (!why->has_report && !subject->end.lost &&
		 subject->end.cause != KTR_END_CAUSE_RESET &&
		 subject->end.cause != KTR_END_CAUSE_DUMP)
		add(out, "The kernel's report is not in the last 20 minutes of "
			 "its log. Persistent memory or pstore keeps it.\n");
}

static void add_process_doubts(const struct why *why, struct ktr_text *out)
{
	const struct end *end = &why->subject.end;

	if (end->lost)
		add(out, "Its last events and its end never arrived. 'ktrctl "
			 "status' on its host says whether ktrd runs.\n");
	else if (why->subject.row->account->end == KTR_END_NONE)
		add(out,
		    "This source does not say whether it has ended, or how.\n");
	if (why->has_report || why->subject.row->account->end == KTR_END_NONE ||
	    ktr_writer_kind(why->subject.row->account->stream.writer)
		    ->is_kernel)
		return;
	if (end->cause == KTR_END_CAUSE_UNKNOWN)
		add(out,
		    "The process left no word, as after SIGKILL, or a crash "
		    "without KTR_CRASH=1. Set that to get a crash's signal "
		    "and stack.\n");
	else if (end->cause == KTR_END_CAUSE_SIGNAL)
		add(out, "No stack was recorded. KTR_CRASH=1 records one at a "
			 "crash, but not when a process is told to end.\n");
	if (end->cause == KTR_END_CAUSE_OOM_KILL)
		add(out, "The OOM killer's report is not in this trace.\n");
	else if (end->cause == KTR_END_CAUSE_UNKNOWN && why_log(why) == NULL)
		add(out,
		    "The kernel's log would show an OOM kill, but is not in "
		    "this trace. ktrd records it with --source kmsg.\n");
}

void why_text_missing(const struct why *why, struct ktr_text *out)
{
	const struct end *end = &why->subject.end;

	if (end->state == END_UNCLEAN && end->of_boot)
		add_boot_doubts(why, out);
	else if (end->state == END_UNCLEAN)
		add_process_doubts(why, out);
	add_losses(why, out);
	if (why->more_events)
		add(out,
		    "Only the newest events were read, so a thread or CPU "
		    "that fell silent earlier may not be shown. Narrow them "
		    "with --class, --site or --grep.\n");
}
