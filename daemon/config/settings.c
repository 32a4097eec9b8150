/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file only searches and frees the settings. It calls no parser, so that
 * every parser can call it.
 */
#include "daemon/config/settings.h"

#include <stdlib.h>
#include <string.h>

#include "proto/kmsg/kmsg.h"
#include "proto/tracefs/tracefs.h"

bool config_is_tracefs(const struct config_item *source)
{
	return strcmp(source->text, KTR_TRACEFS_NAME) == 0;
}

bool config_is_kmsg(const struct config_item *source)
{
	return strcmp(source->text, KTR_KMSG_NAME) == 0;
}

bool config_is_path(const struct config_item *source)
{
	return !source->nats && !config_is_tracefs(source) &&
	       !config_is_kmsg(source);
}

struct config_item *config_find(const struct config_list *list,
				const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i].text, text) == 0)
			return &list->items[i];
	return NULL;
}

void config_item_clear(struct config_item *item)
{
	free(item->text);
	ktr_filter_free(item->filter);
}

static void list_free(struct config_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		config_item_clear(&list->items[i]);
	free(list->items);
}

void config_free(struct config *config)
{
	if (config == NULL)
		return;
	for (size_t i = 0; i < config->grant_count; i++) {
		free(config->grants[i].name);
		free(config->grants[i].origins);
		free(config->grants[i].hosts);
	}
	free(config->grants);
	list_free(&config->forwards);
	list_free(&config->listeners);
	list_free(&config->probes);
	list_free(&config->events);
	list_free(&config->sources);
	ktr_filter_free(config->store_filter);
	triggers_clear(&config->triggers);
	free(config->metrics);
	free(config->tls);
	free(config->socket);
	free(config->store);
	free(config->name);
	free(config->user);
	free(config->pidfile);
	free(config->dump);
	free(config->file);
	free(config);
}
