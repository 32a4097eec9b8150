/* SPDX-License-Identifier: BSD-2-Clause */
#include <ktr/ktr.h>

void plugin_work(int round);

void plugin_work(int round)
{
	TR("plugin round %d in %s", round, __func__);
}
