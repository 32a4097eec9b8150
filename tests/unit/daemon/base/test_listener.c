/* SPDX-License-Identifier: BSD-2-Clause */
/* Tests the pace at which a listener takes a crowd of peers. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/base/listener.h"
#include "tests/unit/support/suite.h"

#define PEERS (3 * LISTENER_ACCEPTS_A_TURN + 1)

static void accepted_cb(void *context, int fd, bool local)
{
	unsigned int *count = context;

	(void)local;
	++*count;
	close(fd);
}

START_TEST(a_crowd_is_accepted_a_few_in_each_turn)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	unsigned int count = 0;
	const struct listener_owner owner = { .base = event_base_new(),
					      .accepted = accepted_cb,
					      .context = &count };
	struct listener *listener;
	struct ktr_error error;
	int peers[PEERS];

	(void)snprintf(name.sun_path, sizeof(name.sun_path), "%s/socket",
		       suite_directory());
	ck_assert_int_eq(
		listener_open_local(&listener, &owner, name.sun_path, &error),
		0);
	for (size_t i = 0; i < PEERS; i++) {
		peers[i] = socket(AF_UNIX, SOCK_STREAM, 0);
		ck_assert_int_ge(peers[i], 0);
		ck_assert_int_eq(connect(peers[i], (struct sockaddr *)&name,
					 sizeof(name)),
				 0);
	}
	while (count < PEERS) {
		const unsigned int before = count;

		ck_assert_int_eq(event_base_loop(owner.base, EVLOOP_ONCE), 0);
		ck_assert_uint_le(count - before, LISTENER_ACCEPTS_A_TURN);
	}
	for (size_t i = 0; i < PEERS; i++)
		close(peers[i]);
	listener_close(listener);
	event_base_free(owner.base);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_test(tests, a_crowd_is_accepted_a_few_in_each_turn);
}
