/* SPDX-License-Identifier: BSD-2-Clause */
/* What verify.c shares with verify_alq.c, which checks ALQ files. */
#ifndef KTR_CLIENT_CMD_VERIFY_INTERNAL_H
#define KTR_CLIENT_CMD_VERIFY_INTERNAL_H

#include "client/cmd/verify.h"
#include "proto/format/decoder.h"

/* A torn end may be a write under way, so it is read again after this long. */
#define TORN_END_WAIT_US 100000

struct verifier {
	struct verify_result *result;
	struct ktr_decoder *decoder;
	const char *path; /* of the file being checked */
};

/* Reports and counts a fault, after the name of the file being checked. */
void verifier_report_fault(struct verifier *verifier, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void verifier_report_bad_range(struct verifier *verifier, uint64_t offset,
			       uint64_t end, bool torn);
void verifier_count_batch(struct verifier *verifier,
			  const struct ktr_batch *batch);

int verify_alq(struct verifier *verifier, struct ktr_error *error);

#endif
