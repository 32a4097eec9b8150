/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps track of where in the spool each origin resumes: on the next link, and
 * through the checkpoint after a restart.
 *
 * Each entry carries a spool position before which everything was queued no
 * later than the entry. Once it is acknowledged, the origin can resume from
 * there.
 */
#include "daemon/forward/backlog_spool_internal.h"

/* After a power cut, a position beyond what was synced could skip batches. */
static struct ktr_store_pos safe_pos(const struct spool_origin *origin)
{
	return ktr_store_pos_compare(origin->acknowledged, origin->settled) < 0
		       ? origin->acknowledged
		       : origin->settled;
}

void spool_checkpoint_update(struct spool_origin *origin)
{
	if (ktr_store_pos_compare(safe_pos(origin), origin->saved) != 0)
		checkpoint_changed(&origin->backlog->checkpoint);
}

/*
 * All that is in the files was offered before it was written, so a live origin
 * has queued it. With nothing left in the queue, it is acknowledged too.
 */
void spool_checkpoint_advance(struct spool_origin *origin)
{
	if (origin->backlog->base.task->closed)
		return;
	if (origin->state == ORIGIN_LIVE && !origin->write_failed)
		origin->queued =
			later(origin->queued,
			      hub_spool_end(hub_of(origin), origin->base.name));
	if (origin->base.entries == 0)
		origin->acknowledged = origin->queued;
	spool_checkpoint_update(origin);
}

void spool_checkpoint_forget_pieces(struct spool_origin *origin)
{
	ktr_ledger_free(origin->pieces);
	origin->pieces = NULL;
}

/* A piece that cannot be noted is only sent again. */
void spool_checkpoint_delivered(void *owner, const struct send_entry *entry)
{
	struct spool_origin *origin = (struct spool_origin *)entry->origin;

	(void)owner;
	if (ktr_store_pos_compare(entry->pos, origin->acknowledged) > 0)
		spool_checkpoint_forget_pieces(origin);
	if (entry->piece != NULL && origin->pieces == NULL)
		origin->pieces = ktr_ledger_new();
	if (entry->piece != NULL && origin->pieces != NULL)
		(void)ktr_ledger_note(origin->pieces, entry->piece);
}

void spool_checkpoint_acknowledged(void *owner, struct forward_origin *base,
				   struct ktr_store_pos pos)
{
	struct spool_origin *origin = (struct spool_origin *)base;

	(void)owner;
	origin->acknowledged = later(origin->acknowledged, pos);
	/* The next link may confirm what was given up with the last. */
	origin->queued = later(origin->queued, pos);
	spool_checkpoint_advance(origin);
}

static void on_restore(void *owner, const char *name, struct ktr_store_pos pos,
		       uint64_t bytes)
{
	struct spool_origin *origin =
		(struct spool_origin *)spool_get_origin(owner, name);

	/* If the files were deleted, `pos` lies beyond the new ones. */
	if (origin == NULL ||
	    ktr_store_pos_compare(pos, hub_spool_end(hub_of(origin), name)) > 0)
		return;
	origin->acknowledged = pos;
	origin->queued = pos;
	origin->saved = pos;
	origin->behind_bytes += bytes;
}

static void on_loaded(void *owner)
{
	struct spool_backlog *backlog = owner;

	backlog->loaded = true;
	backlog->on_loaded(backlog->loaded_context);
}

static struct ktr_store_pos on_save(struct forward_origin *base)
{
	struct spool_origin *origin = (struct spool_origin *)base;

	origin->saved = safe_pos(origin);
	return origin->saved;
}

static const struct checkpoint_handlers checkpoint_handlers = {
	.restore = on_restore,
	.loaded = on_loaded,
	.save = on_save,
};

bool spool_checkpoint_load(struct backlog *base, void (*loaded)(void *context),
			   void *context)
{
	struct spool_backlog *backlog = (struct spool_backlog *)base;

	backlog->on_loaded = loaded;
	backlog->loaded_context = context;
	return checkpoint_load(&backlog->checkpoint);
}

bool spool_checkpoint_init(struct spool_backlog *backlog)
{
	struct forward_task *task = backlog->base.task;

	backlog->checkpoint =
		(struct checkpoint){ .task = task,
				     .spool = hub_spool(task->context->hub),
				     .origins = &backlog->base.origins,
				     .handlers = &checkpoint_handlers,
				     .owner = backlog };
	return checkpoint_init(&backlog->checkpoint);
}
