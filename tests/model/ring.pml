/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The ring protocol of kernel/core/ring.c, for spin. A thread records events. A
 * handler may interrupt it between any two steps and record one too, and the
 * thread may die at any step. A reader copies word by word, in either direction.
 * It must never accept a torn event, and must account for each one once.
 *
 * Each -DBREAK_* removes one rule of the protocol, and must make spin complain.
 */
#define BLOCKS 2
#define PER_BLOCK 2
#define WORDS 2 /* in an event */
#define THREAD_EVENTS 6
#define HANDLER_EVENTS 2

/* Ring 1 is for the handler, when it finds the thread within a call. */
typedef ring {
	byte number, events; /* the head: one word, so read and written at once */
	byte data[BLOCKS * PER_BLOCK * WORDS];
	byte own_number, own_events; /* the writer's private copy */
}
ring rings[2];
bool busy, interrupted, dead;
byte done, handled;

#define SEQ(number, event) ((number) * PER_BLOCK + (event))
#define SLOT(number, event) (SEQ((number) % BLOCKS, event) * WORDS)
#define R rings[level]

inline publish() {
	d_step { R.number = R.own_number; R.events = R.own_events }
}

inline record() {
	if
	:: R.own_events == PER_BLOCK ->
		d_step { R.own_number++; R.own_events = 0 }
#ifndef BREAK_ANNOUNCE
		publish()
#endif
	:: else
	fi
	d_step { at = SLOT(R.own_number, R.own_events); seq = SEQ(R.own_number, R.own_events) }
#ifdef BREAK_COMMIT
	d_step { R.number = R.own_number; R.events = R.own_events + 1 }
#endif
	R.data[at] = seq + 1
	R.data[at + 1] = seq + 1
	d_step { R.own_events++; at = 0; seq = 0 }
	publish()
}

active proctype thread() provided (!interrupted && !dead) {
	byte level = 0, at, seq
	do
	:: done < THREAD_EVENTS -> busy = true; record(); d_step { busy = false; done++ }
	:: else -> dead = true
	od
}

active proctype handler() provided (!dead) {
	byte level, at, seq
	do
	:: d_step {
		handled < HANDLER_EVENTS -> interrupted = true
#ifndef BREAK_NESTING
		level = busy
#endif
	   }
		record()
		d_step { handled++; interrupted = false; level = 0 }
	:: dead = true
	od
}

/* It follows ring LEVEL, and makes one last pass after the writer's death. */
active proctype reader() {
	byte level = LEVEL, number, events, block, event, cursor, delivered, lost, first, second
	bool last
	do
	:: d_step { last = dead; number = R.number; events = R.events }
		do
		:: cursor < SEQ(number, events) ->
			d_step { block = cursor / PER_BLOCK; event = cursor % PER_BLOCK }
			if
			:: first = R.data[SLOT(block, event)]; second = R.data[SLOT(block, event) + 1]
			:: second = R.data[SLOT(block, event) + 1]; first = R.data[SLOT(block, event)]
			fi
			d_step {
				if
#ifndef BREAK_RECHECK
				:: block + BLOCKS <= R.number -> lost++
#endif
				:: else -> assert(first == cursor + 1 && second == cursor + 1); delivered++
				fi
				cursor++; first = 0; second = 0; block = 0; event = 0
			}
		:: else -> break
		od
		if
		:: last -> break
		:: else
		fi
	od
	assert(delivered + lost == SEQ(R.number, R.events))
	/* A handler's event must not have taken the place of the thread's. */
	assert(busy || interrupted ||
	       SEQ(rings[0].number, rings[0].events) + SEQ(rings[1].number, rings[1].events) == done + handled)
}
