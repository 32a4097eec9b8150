/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Checks an ALQ file page by page. Damage is reported as one range, from the
 * last valid page to the next.
 */
#include "client/cmd/verify_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "proto/format/batch_queue.h"
#include "proto/import/alq_file.h"
#include "proto/symbols/symbols.h"

struct alq_check {
	struct verifier *verifier;
	struct ktr_encoder *encoder;
	uint64_t valid_end; /* the offset after the last valid page */
	bool waited;	    /* for the rest of the page at valid_end */
	struct ktr_alq_walk walk;
};

static int alq_check_page(struct alq_check *check)
{
	const struct ktr_alq_walk *walk = &check->walk;
	char origin[KTR_ORIGIN_MAX + 1];
	struct ktr_batch *batch;
	const int status = ktr_alq_page_batch(
		&batch, origin, &walk->page, KTR_OWNER_UNKNOWN, check->encoder);

	if (status == -ENOMEM)
		return status;
	if (check->valid_end < walk->start)
		verifier_report_bad_range(check->verifier, check->valid_end,
					  walk->start, false);
	if (status != 0 || ktr_batch_has_loss(batch, KTR_LOSS_DAMAGED))
		verifier_report_fault(check->verifier,
				      "the page at offset %" PRIu64
				      " has events that cannot be decoded",
				      walk->start);
	if (status == 0) {
		verifier_count_batch(check->verifier, batch);
		ktr_batch_unref(batch);
	}
	check->valid_end = walk->offset;
	check->waited = false;
	return 0;
}

/* Returns 1 while the file has more, 0 at its end, or -ENOMEM. */
static int alq_check_step(struct alq_check *check)
{
	struct ktr_alq_walk *walk = &check->walk;

	switch (ktr_alq_walk_next(walk, walk->offset == check->valid_end &&
						!check->waited)) {
	case KTR_ALQ_FOUND_PAGE:
		return alq_check_page(check) == 0 ? 1 : -ENOMEM;
	case KTR_ALQ_FOUND_DAMAGE:
		/* The whole range is reported once its end is known. */
		return 1;
	case KTR_ALQ_FOUND_PARTIAL:
		check->waited = true;
		(void)usleep(TORN_END_WAIT_US);
		return 1;
	case KTR_ALQ_FOUND_NEWER:
		verifier_report_fault(
			check->verifier,
			"an ALQ file of a newer version or another "
			"byte order; use the ktr that wrote it");
		break;
	case KTR_ALQ_FOUND_ERROR:
		verifier_report_fault(check->verifier,
				      "cannot read at offset %" PRIu64 ": %s",
				      walk->start, strerror(errno));
		break;
	case KTR_ALQ_FOUND_END:
		break;
	}
	return 0;
}

int verify_alq(struct verifier *verifier, struct ktr_error *error)
{
	struct alq_check check = { .verifier = verifier };
	const int fd = open(verifier->path, O_RDONLY | O_CLOEXEC);
	int status;

	if (fd < 0)
		return ktr_fail_errno(error, "cannot read %s", verifier->path);
	verifier->result->files++;
	check.walk.fd = fd;
	check.encoder = ktr_encoder_new();
	status = check.encoder != NULL ? 1 : -ENOMEM;
	while (status > 0)
		status = alq_check_step(&check);
	if (status == 0 && check.valid_end < check.walk.offset)
		verifier_report_bad_range(verifier, check.valid_end,
					  check.walk.offset, check.waited);
	ktr_encoder_free(check.encoder);
	(void)close(fd);
	return status;
}
