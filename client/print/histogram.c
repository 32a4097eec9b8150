/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Empty bins between others are drawn too, so that the picture keeps its shape,
 * unless there are so many that they would hide it.
 */
#include "client/print/histogram.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/print/json.h"
#include "proto/util/value.h"

#define BAR_COLUMNS 40
#define EMPTY_BINS_MAX 12
#define BIN_OF_ONE 1023

/* The number of leading bins that are well-formed. */
static size_t bins_valid(const Ktr__Pb__Histogram *histogram)
{
	size_t i = 0;

	while (histogram != NULL && i < histogram->n_bins &&
	       i < histogram->n_counts &&
	       histogram->bins[i] >= -KTR_HISTOGRAM_BIN_MAX &&
	       histogram->bins[i] <= KTR_HISTOGRAM_BIN_MAX &&
	       (i == 0 || histogram->bins[i] > histogram->bins[i - 1]))
		i++;
	return i;
}

struct bounds {
	double from, to;
};

static struct bounds bin_bounds(int32_t bin)
{
	const double near = bin == 0 ? 0 : ldexp(1, abs(bin) - BIN_OF_ONE);

	return bin < 0 ? (struct bounds){ -2 * near, -near }
		       : (struct bounds){ near, 2 * near };
}

static struct ktr_value_text bound_text(double bound, enum histogram_unit unit)
{
	struct ktr_value_text text;

	if (unit == HISTOGRAM_NANOSECONDS && bound >= 0 && bound < 0x1p63)
		return ktr_duration_text((int64_t)bound);
	if (fabs(bound) >= 1 && fabs(bound) < 1e11)
		snprintf(text.text, sizeof(text.text), "%.0f", bound);
	else
		snprintf(text.text, sizeof(text.text), "%.4g", bound);
	return text;
}

static void bin_print(struct output *output, int32_t bin, uint64_t count,
		      uint64_t most, enum histogram_unit unit)
{
	const struct bounds bounds = bin_bounds(bin);
	char range[2 * sizeof(struct ktr_value_text) + 8], line[160];

	if (bounds.from < bounds.to)
		snprintf(range, sizeof(range), "%c%s, %s%c",
			 bin < 0 ? '(' : '[',
			 bound_text(bounds.from, unit).text,
			 bound_text(bounds.to, unit).text, bin < 0 ? ']' : ')');
	else
		snprintf(range, sizeof(range), "[%s]",
			 bound_text(bounds.from, unit).text);
	snprintf(line, sizeof(line), "  %-26s %10" PRIu64, range, count);
	ktr_text_add_string(&output->text, line);
	if (count > 0) {
		ktr_text_add_char(&output->text, ' ');
		ktr_text_repeat(&output->text, '#',
				(size_t)ceil((double)count / (double)most *
					     BAR_COLUMNS));
	}
	ktr_text_add_char(&output->text, '\n');
	output_line_done(output);
}

void histogram_print(struct output *output, const Ktr__Pb__Histogram *histogram,
		     enum histogram_unit unit)
{
	const size_t count = bins_valid(histogram);
	uint64_t most = 0;

	for (size_t i = 0; i < count; i++)
		if (histogram->counts[i] > most)
			most = histogram->counts[i];
	for (size_t i = 0; i < count; i++) {
		const int32_t bin = histogram->bins[i];
		const int32_t before = i > 0 ? histogram->bins[i - 1] : bin;

		if (bin - before <= EMPTY_BINS_MAX + 1)
			for (int32_t empty = before + 1; empty < bin; empty++)
				bin_print(output, empty, 0, most, unit);
		else if ((bin < 0 && before < 0) || (bin > 0 && before > 0))
			ktr_text_add_string(&output->text, "  ...\n");
		bin_print(output, bin, histogram->counts[i], most, unit);
	}
}

void histogram_print_json(struct output *output,
			  const Ktr__Pb__Histogram *histogram)
{
	const size_t count = bins_valid(histogram);
	struct ktr_text *out = &output->text;

	ktr_text_add_char(out, '[');
	for (size_t i = 0; i < count; i++) {
		const struct bounds bounds = bin_bounds(histogram->bins[i]);

		ktr_text_add_string(out, i > 0 ? ",{\"from\":" : "{\"from\":");
		json_add_double(out, bounds.from);
		ktr_text_add_string(out, ",\"to\":");
		json_add_double(out, bounds.to);
		ktr_text_add_string(out, ",\"count\":");
		ktr_text_add_unsigned(out, histogram->counts[i]);
		ktr_text_add_char(out, '}');
		output_line_done(output);
	}
	ktr_text_add_char(out, ']');
}
