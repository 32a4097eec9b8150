/* SPDX-License-Identifier: BSD-2-Clause */
#include "client/labels.h"

#define FRACTION_DIGITS 9

void labels_add_time(struct labels *labels, struct ktr_text *out,
		     int64_t time_ns)
{
	const int64_t second = time_ns / KTR_NS_PER_SECOND;
	uint32_t fraction = (uint32_t)(time_ns % KTR_NS_PER_SECOND);
	char *digit;

	if (second != labels->second || second <= 0) {
		labels->second = second;
		labels->time = ktr_time_text(time_ns);
		ktr_text_add(out, labels->time.text, KTR_TIME_TEXT_LENGTH);
		return;
	}
	ktr_text_add(out, labels->time.text, KTR_TIME_TEXT_LENGTH);
	if (out->truncated)
		return;
	digit = out->data + out->length - sizeof("Z");
	for (int i = 0; i < FRACTION_DIGITS; i += 3, digit -= 3) {
		const uint32_t group = fraction % 1000;

		digit[0] = (char)('0' + group % 10);
		digit[-1] = (char)('0' + group / 10 % 10);
		digit[-2] = (char)('0' + group / 100);
		fraction /= 1000;
	}
}

void labels_add_thread(struct labels *labels, struct ktr_text *out,
		       const struct ktr_view_item *item,
		       void (*make)(struct ktr_text *out,
				    const struct ktr_view_item *item))
{
	const struct ktr_thread *thread = item->event->thread;
	struct thread_label *label =
		&labels->threads[(thread->tid + item->stream->id[0]) %
				 LABEL_THREADS];

	if (label->length == 0 ||
	    memcmp(&label->thread, thread, sizeof(*thread)) != 0 ||
	    memcmp(label->stream, item->stream->id, KTR_ID_BYTES) != 0 ||
	    strcmp(label->origin, item->origin) != 0) {
		struct ktr_text text =
			ktr_text_over(label->text, sizeof(label->text));

		make(&text, item);
		label->length = text.length;
		label->thread = *thread;
		memcpy(label->stream, item->stream->id, KTR_ID_BYTES);
		text = ktr_text_over(label->origin, sizeof(label->origin));
		ktr_text_add_string(&text, item->origin);
		ktr_text_string(&text);
	}
	ktr_text_add(out, label->text, label->length);
}

void labels_add_classes(struct labels *labels, struct ktr_text *out,
			uint64_t classes)
{
	struct class_label *label =
		&labels->classes[classes ? __builtin_ctzll(classes) : 0];

	if (label->length == 0 || label->classes != classes) {
		struct ktr_text text =
			ktr_text_over(label->text, sizeof(label->text));

		ktr_mask_print(classes, &text);
		label->classes = classes;
		label->length = text.length;
	}
	ktr_text_add(out, label->text, label->length);
}
