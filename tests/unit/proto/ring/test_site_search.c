/* SPDX-License-Identifier: BSD-2-Clause */
/* These tests check that a search keeps one page, and that pages add up. */
#include <stdlib.h>

#include "kernel/core/site_list.h"
#include "proto/format/frame.h"
#include "proto/ring/site_search.h"
#include "tests/unit/support/suite.h"

#define PAGE_BYTES 400
#define HEAD_BYTES 512

/* The calls are in the order of multiples of `step`, and two share a line. */
static struct ktr_site_packer pack(uint32_t calls, uint32_t step,
				   const char *odd_format)
{
	struct ktr_site_packer packer = {
		.capacity = calls * (16 + strlen(odd_format)) + HEAD_BYTES
	};
	struct ktr_site site = { .classes = KTR_GEN, .file = "a.c" };

	packer.to = malloc(packer.capacity);
	for (uint32_t i = 0; i < calls; i++) {
		const uint32_t call = i * step % calls;

		site.line = call / 2 + 1;
		site.format = call % 2 == 0 ? "a" : odd_format;
		ktr_site_pack(&packer, &site);
	}
	ck_assert_uint_le(packer.bytes, packer.capacity);
	return packer;
}

static Ktr__Pb__SiteList *page_after(const struct ktr_site_packer *packer,
				     const Ktr__Pb__Site *after)
{
	static const struct ktr_rules no_rules;
	struct ktr_site_search *search;
	struct ktr_rule any;

	ck_assert_int_eq(ktr_rule_of_selector(&any, NULL, NULL), 0);
	search = ktr_site_search_new(&any, after, PAGE_BYTES);
	for (int source = 0; source < 2; source++) {
		ktr_site_search_enter(search,
				      source == 0 ? &any.classes
						  : &(struct ktr_mask){ 0 },
				      &no_rules, 0);
		ktr_site_search_add_packed(search, packer->to, packer->bytes);
	}
	return ktr_site_search_end(search, SIZE_MAX);
}

START_TEST(pages_have_each_site_once_whatever_the_order)
{
	static const uint32_t steps[] = { 1, 37, 99 };
	char wide[200] = "";
	struct ktr_site_packer packer;
	Ktr__Pb__SiteList *page = NULL;
	uint32_t call = 0;

	memset(wide, 'b', sizeof(wide) - 1);
	packer = pack(100, steps[_i], wide);
	do {
		Ktr__Pb__SiteList *before = page;

		page = page_after(&packer,
				  before != NULL
					  ? before->sites[before->n_sites - 1]
					  : NULL);
		ktr_message_free(before);
		ck_assert_uint_le(ktr__pb__site_list__get_packed_size(page),
				  PAGE_BYTES);
		for (size_t i = 0; i < page->n_sites; i++, call++) {
			ck_assert_uint_eq(page->sites[i]->line, call / 2 + 1);
			ck_assert_str_eq(page->sites[i]->format,
					 call % 2 == 0 ? "a" : wide);
			ck_assert(page->sites[i]->partly);
		}
	} while (page->more);
	ck_assert_uint_eq(call, 100);
	ktr_message_free(page);
	free(packer.to);
}
END_TEST

/* A search that held every site would reach its limit, and say so. */
START_TEST(a_search_holds_only_its_page)
{
	struct ktr_site_packer packer = pack(KTR_SEARCH_SITES_MAX + 2, 1, "b");
	Ktr__Pb__SiteList *page = page_after(&packer, NULL);

	ck_assert_uint_eq(page->n_notes, 0);
	ck_assert(page->more);
	ktr_message_free(page);
	free(packer.to);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_loop_test(tests, pages_have_each_site_once_whatever_the_order,
			    0, 3);
	tcase_add_test(tests, a_search_holds_only_its_page);
}
