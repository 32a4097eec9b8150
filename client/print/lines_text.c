/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Prints events and gaps as lines of text. The format of "show" is shared with
 * the kernel, so it comes from kernel/core/show.c. The format of "export" is
 * used for bulk output, so it is assembled from the prefix cache and a compiled
 * format.
 */
#include "client/print/lines.h"

#include "client/print/loss_cause.h"
#include "kernel/core/writer_kind.h"

/*
 * Appends "COMM[PID". The caller closes the bracket, as it may add a thread id
 * first.
 */
static void add_process(struct ktr_text *out, const char *comm, uint32_t pid)
{
	const size_t length = strnlen(comm, KTR_COMM_BYTES);

	ktr_escape(out, length > 0 ? comm : "-", length > 0 ? length : 1);
	ktr_text_add_char(out, '[');
	ktr_text_add_unsigned(out, pid);
}

void lines_add_loss(struct ktr_text *out, const struct ktr_gap *gap)
{
	const bool exact = ktr_loss_is_exact(gap->loss);

	ktr_text_add_string(out, "lost ");
	if (exact)
		ktr_text_add_unsigned(out, gap->count);
	else
		ktr_text_add_string(out, "an unknown number of");
	ktr_text_add_string(out,
			    exact && gap->count == 1 ? " event" : " events");
	ktr_text_add_string(out, " (");
	ktr_text_add_string(out, ktr_loss_name(gap->loss));
	ktr_text_add_char(out, ')');
}

static void add_gap(struct ktr_text *out, const struct ktr_view_item *item)
{
	const struct loss_cause *cause = loss_cause_of(item);

	ktr_text_add_string(out, "--- ");
	lines_add_loss(out, item->gap);
	ktr_text_add_string(out, " of ");
	add_process(out, item->stream->comm, item->stream->pid);
	ktr_text_add_char(out, ']');
	if (cause != NULL) {
		ktr_text_add_string(out, ": ");
		ktr_text_add_string(out, cause->reason);
		ktr_text_add_string(out, "; ");
		ktr_text_add_string(out, cause->remedy);
	}
	ktr_text_add_string(out, " ---\n");
}

static void add_host(struct ktr_text *out, const struct ktr_view_item *item)
{
	ktr_escape(out, item->origin, strlen(item->origin));
	ktr_text_add_char(out, ' ');
}

void lines_add_show(struct ktr_text *out, const struct ktr_view_item *item,
		    enum ktr_show_form form, bool hosts)
{
	if (hosts)
		add_host(out, item);
	if (item->event != NULL)
		ktr_show_line(out, item->stream->writer, item->event, form,
			      item->index);
	else
		add_gap(out, item);
}

static void make_thread(struct ktr_text *out, const struct ktr_view_item *item)
{
	const struct ktr_thread *thread = item->event->thread;

	ktr_text_add_char(out, ' ');
	add_host(out, item);
	add_process(out, thread->comm, thread->pid);
	if (ktr_writer_kind(item->stream->writer)->thread_form ==
	    KTR_THREAD_POINTER) {
		ktr_text_add_string(out, "/0x");
		ktr_text_add_hex(out, thread->tid);
	} else {
		ktr_text_add_char(out, '/');
		ktr_text_add_unsigned(out, thread->tid);
	}
	ktr_text_add_string(out, "] cpu");
}

static void make_site(struct ktr_text *out, const struct ktr_view_item *item)
{
	ktr_text_add_char(out, ' ');
	ktr_classes_print(item->event->site->classes,
			  item->event->site->own_classes, out);
	ktr_text_add_string(out, ": ");
}

void lines_add_text(struct prefix_cache *cache, struct ktr_text *out,
		    const struct ktr_view_item *item)
{
	const struct ktr_event *event = item->event;
	const struct site_prefix *site;
	char *to = fast_text_begin(out);

	if (event == NULL) {
		fast_text_end(out, prefix_cache_put_time(cache, to,
							 item->gap->time_ns));
		ktr_text_add_char(out, ' ');
		add_host(out, item);
		add_gap(out, item);
		return;
	}
	site = prefix_cache_site(cache, item, make_site);
	to = prefix_cache_put_time(cache, to, event->time_ns);
	to = prefix_cache_put_thread(cache, to, item, make_thread);
	to = fast_text_small(to, event->cpu);
	to = fast_text_chunks(to, site->text, site->length);
	fast_text_end(out, to);
	if (!compiled_format_fill(&site->compiled_format, out, event->args))
		ktr_escape_since(out, (size_t)(to - out->data));
	/* Even a message that has filled the buffer ends its line. */
	out->length -= out->length == out->capacity;
	out->data[out->length++] = '\n';
	if (ktr_event_stack(event) != NULL)
		ktr_show_stack(out, event);
}
