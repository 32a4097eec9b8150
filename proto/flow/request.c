/* SPDX-License-Identifier: BSD-2-Clause */
#include "proto/flow/request.h"

#include <string.h>

#include "proto/flow/filter.h"
#include "proto/flow/view.h"

uint64_t ktr_request_count(const struct ktr_request *request,
			   const struct ktr_books *held)
{
	return request->count == KTR_VIEW_ENTRIES
		       ? ktr_books_entries(held, request->filter)
		       : request->count;
}

int ktr_request_filter(const struct ktr_request *request,
		       struct ktr_parcels *from, struct ktr_parcels *to,
		       struct ktr_error *error)
{
	const struct ktr_filter *filter = request->filter;
	struct ktr_parcel *parcel;
	int status = 0;

	while ((parcel = ktr_parcels_pop(from))) {
		struct ktr_batch *batch;

		if (!filter || !parcel->batch) {
			ktr_parcels_push(to, parcel);
			continue;
		}
		if (!status && ktr_filter_origin(filter, parcel->text)) {
			status = ktr_filter_apply(filter, parcel->text,
						  parcel->batch, &batch, error);
			if (!status)
				status = ktr_parcels_give(to, parcel->text,
							  batch);
		}
		ktr_parcel_free(parcel);
	}
	return status;
}

int ktr_request_failure(int status, struct ktr_error *error)
{
	if (status < 0 && !error->text[0])
		ktr_fail(error, status, "cannot read the events: %s",
			 strerror(-status));
	return status;
}
