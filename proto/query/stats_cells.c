/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The cells start as the batch's sites. Each column that the key depends on
 * then splits them further, and a counting sort brings each cell's values
 * together.
 */
#include "proto/query/stats_cells.h"

#include <time.h>

#include "kernel/user/now.h"

#define WORD_BYTES sizeof(uint64_t)

static void find_fields(struct ktr_stats_site *found,
			const struct ktr_stats_plan *plan,
			enum ktr_writer writer,
			const struct ktr_site_info *site)
{
	found->has_all = true;
	for (size_t i = 0; i < plan->by_count; i++) {
		found->by[i] = ktr_field_find(&plan->by[i], writer, site);
		found->has_all &= found->by[i].source != KTR_FIELD_ABSENT;
	}
	if (plan->of.source == KTR_FIELD_ABSENT)
		return;
	found->of = ktr_field_find(&plan->of, writer, site);
	if (found->of.source != KTR_FIELD_ARG)
		found->of.kind = KTR_KIND_U64;
	found->has_all &= found->of.source != KTR_FIELD_ABSENT &&
			  !ktr_kind_is_text(found->of.kind);
}

static void keep_events(struct ktr_cells *cells,
			const struct ktr_columns *columns,
			const struct ktr_scanned *scanned)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < scanned->count; i++) {
		const uint32_t event = ktr_scanned_index(scanned, i);
		const uint16_t site = columns->places[event].site;

		cells->events[kept] = (uint16_t)event;
		cells->cell_of[kept] = site;
		kept += cells->sites[site].has_all;
	}
	cells->kept = kept;
	cells->left_out = scanned->count - kept;
	cells->count = columns->site_count;
}

/* Gives the kept events new cells: one for each old cell and value of `column`.
 */
static void split(struct ktr_cells *cells)
{
	/* Traced values could otherwise be chosen so that all collide. */
	const uint64_t seed = (uint64_t)ktr_os_time_ns(CLOCK_MONOTONIC);
	/* These arrays are free until the sort. */
	uint16_t *old_cells = cells->example;
	uint64_t *values = cells->values;
	uint32_t count = 0, slots = 2;

	while (slots < 2 * cells->kept)
		slots *= 2;
	memset(cells->slots, 0, slots * sizeof(*cells->slots));
	for (uint32_t i = 0; i < cells->kept; i++) {
		const uint64_t value = cells->column[i];
		const uint16_t old = cells->cell_of[i];
		uint64_t hash = (value + seed) * 0x9e3779b97f4a7c15;
		uint32_t slot, found; /* a cell plus one, or 0 */

		hash = ((hash ^ hash >> 32) + old) * 0xd6e8feb86659fd93;
		for (slot = (uint32_t)(hash >> 48) & (slots - 1);
		     (found = cells->slots[slot]) != 0 &&
		     (values[found - 1] != value ||
		      old_cells[found - 1] != old);)
			slot = (slot + 1) & (slots - 1);
		if (found == 0) {
			values[count] = value;
			old_cells[count] = old;
			found = cells->slots[slot] = (uint16_t)++count;
		}
		cells->cell_of[i] = (uint16_t)(found - 1);
	}
	cells->count = count;
}

/*
 * Fills `column` with an argument of each kept event. `args` has its number for
 * each site, and a site that has no such argument gives zeros.
 */
static void load_args(struct ktr_cells *cells,
		      const struct ktr_columns *columns, const uint8_t *args)
{
	const uint64_t *rows[KTR_PAYLOAD_SITES_MAX];

	for (uint32_t site = 0; site < columns->site_count; site++)
		rows[site] =
			args[site] < columns->sites[site].nargs
				? ktr_columns_arg(columns, site, args[site])
				: NULL;
	for (uint32_t i = 0; i < cells->kept; i++) {
		const struct ktr_event_place place =
			columns->places[cells->events[i]];

		cells->column[i] =
			rows[place.site] ? rows[place.site][place.row] : 0;
	}
}

static uint64_t thread_word(const struct ktr_stretch *stretch,
			    enum ktr_field_source source, size_t offset)
{
	const size_t left = KTR_COMM_BYTES - offset;
	uint64_t word = 0;

	if (source == KTR_FIELD_CPU)
		return stretch->cpu;
	if (source != KTR_FIELD_COMM)
		return source == KTR_FIELD_PID ? stretch->thread.pid
					       : stretch->thread.tid;
	memcpy(&word, stretch->thread.comm + offset,
	       left < WORD_BYTES ? left : WORD_BYTES);
	return word;
}

/* Fills `column` with a pid, tid or cpu, or a comm's bytes from `offset`. */
static void load_threads(struct ktr_cells *cells,
			 const struct ktr_columns *columns,
			 enum ktr_field_source source, size_t offset)
{
	for (uint32_t i = 0; i < cells->kept;) {
		const struct ktr_stretch *stretch =
			&columns->stretches[columns->places[cells->events[i]]
						    .stretch];
		const uint64_t word = thread_word(stretch, source, offset);

		for (; i < cells->kept && cells->events[i] < stretch->end; i++)
			cells->column[i] = word;
	}
}

static void load_intervals(struct ktr_cells *cells,
			   const struct ktr_columns *columns, int64_t every_ns)
{
	uint64_t start = 0;

	for (uint32_t i = 0; i < cells->kept; i++) {
		const int64_t time_ns = columns->times[cells->events[i]];

		if ((uint64_t)time_ns - start >= (uint64_t)every_ns)
			start = (uint64_t)ktr_stats_interval(time_ns, every_ns);
		cells->column[i] = start;
	}
}

/* A message depends on nothing but its site and its arguments. */
static void split_by_message(struct ktr_cells *cells,
			     const struct ktr_columns *columns)
{
	uint8_t args[KTR_PAYLOAD_SITES_MAX];

	for (uint32_t site = 0, arg = 0; site < columns->site_count; site++)
		for (; arg < columns->sites[site].nargs; arg++) {
			memset(args, (int)arg, columns->site_count);
			load_args(cells, columns, args);
			split(cells);
		}
}

static void split_by(struct ktr_cells *cells, const struct ktr_columns *columns,
		     enum ktr_field_source source, size_t nth)
{
	uint8_t args[KTR_PAYLOAD_SITES_MAX];

	switch (source) {
	case KTR_FIELD_NAMED:
	case KTR_FIELD_ARG:
		for (uint32_t site = 0; site < columns->site_count; site++)
			args[site] = cells->sites[site].by[nth].arg;
		load_args(cells, columns, args);
		split(cells);
		break;
	case KTR_FIELD_COMM:
		for (size_t at = 0; at < KTR_COMM_BYTES; at += WORD_BYTES) {
			load_threads(cells, columns, source, at);
			split(cells);
		}
		break;
	case KTR_FIELD_PID:
	case KTR_FIELD_TID:
	case KTR_FIELD_CPU:
		load_threads(cells, columns, source, 0);
		split(cells);
		break;
	case KTR_FIELD_MESSAGE:
		split_by_message(cells, columns);
		break;
	default: /* All of a site's events have one host, class and site. */
		break;
	}
}

static void load_numbers(struct ktr_cells *cells,
			 const struct ktr_columns *columns,
			 enum ktr_field_source source)
{
	uint8_t args[KTR_PAYLOAD_SITES_MAX];

	if (source != KTR_FIELD_NAMED && source != KTR_FIELD_ARG) {
		load_threads(cells, columns, source, 0);
		return;
	}
	for (uint32_t site = 0; site < columns->site_count; site++)
		args[site] = cells->sites[site].of.arg;
	load_args(cells, columns, args);
}

/* Sorts `column` into `values` by cell. */
static void sort(struct ktr_cells *cells)
{
	/* next[N] moves from cell N's start to its end, which is starts[N + 1].
	 */
	uint32_t *next = cells->starts + 1;
	const uint32_t kept = cells->kept;

	memset(cells->starts, 0, (cells->count + 2) * sizeof(*next));
	for (uint32_t i = 0; i < kept; i++)
		next[cells->cell_of[i] + 1]++;
	for (uint32_t cell = 1; cell < cells->count; cell++)
		next[cell] += next[cell - 1];
	for (uint32_t i = 0; i < kept; i++) {
		const uint16_t cell = cells->cell_of[i];

		cells->example[cell] = cells->events[i];
		cells->values[next[cell]++] = cells->column[i];
	}
}

/* Makes a cell of each site, straight from the batch's columns. */
static void take_sites(struct ktr_cells *cells,
		       const struct ktr_columns *columns, bool with_values)
{
	uint32_t kept = 0, event = 0;

	for (uint32_t site = 0; site < columns->site_count; site++) {
		const uint32_t events = columns->rows[site].events;

		cells->starts[site] = kept;
		if (!cells->sites[site].has_all || events == 0)
			continue;
		if (with_values)
			memcpy(cells->values + kept,
			       ktr_columns_arg(columns, site,
					       cells->sites[site].of.arg),
			       events * sizeof(*cells->values));
		kept += events;
	}
	for (uint32_t found = 0;
	     found < columns->site_count && event < columns->event_count;
	     event++)
		if (columns->places[event].row == 0) {
			cells->example[columns->places[event].site] =
				(uint16_t)event;
			found++;
		}
	cells->count = columns->site_count;
	cells->starts[cells->count] = kept;
	cells->left_out = columns->event_count - kept;
}

/* True if take_sites() can serve the plan's fields. */
static bool sites_suffice(const struct ktr_stats_plan *plan)
{
	for (size_t i = 0; i < plan->by_count; i++)
		if (plan->by[i].source != KTR_FIELD_HOST &&
		    plan->by[i].source != KTR_FIELD_CLASS &&
		    plan->by[i].source != KTR_FIELD_SITE)
			return false;
	return plan->of.source <= KTR_FIELD_ARG;
}

void ktr_cells_make(struct ktr_cells *cells, const struct ktr_stats_plan *plan,
		    const struct ktr_scanned *scanned)
{
	const struct ktr_batch *batch = scanned->batch;
	const bool one_interval =
		plan->every_ns == 0 ||
		ktr_stats_interval(batch->first_ns, plan->every_ns) ==
			ktr_stats_interval(batch->last_ns, plan->every_ns);
	struct ktr_columns columns;

	cells->count = cells->left_out = 0;
	if (scanned->count == 0)
		return;
	columns = ktr_decoder_columns(scanned->decoder);
	for (uint32_t site = 0; site < columns.site_count; site++)
		find_fields(&cells->sites[site], plan, batch->stream.writer,
			    &columns.sites[site]);
	if (scanned->passed == NULL && one_interval && sites_suffice(plan)) {
		take_sites(cells, &columns,
			   plan->of.source != KTR_FIELD_ABSENT);
		return;
	}
	keep_events(cells, &columns, scanned);
	if (!one_interval) {
		load_intervals(cells, &columns, plan->every_ns);
		split(cells);
	}
	for (size_t i = 0; i < plan->by_count; i++)
		split_by(cells, &columns, plan->by[i].source, i);
	if (plan->of.source != KTR_FIELD_ABSENT)
		load_numbers(cells, &columns, plan->of.source);
	sort(cells);
}
