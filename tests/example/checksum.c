/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A traced program. One thread walks a directory tree, and others print what
 * cksum(1) would for each of its files.
 *
 *	cc checksum.c -pthread $(pkg-config --cflags --libs ktr) -o checksum
 *	KTR_MASK=all ./checksum /usr/include >/dev/null
 *	ktrctl show /v
 */
#define _XOPEN_SOURCE 700

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ktr/ktr.h>

#define WORKERS 4
#define QUEUE_SLOTS 64
#define READ_BYTES 32768
#define OPEN_DIRECTORIES 32
#define CRC_POLYNOMIAL 0x04c11db7U

/* Paths on their way to the workers. NULL tells a worker to finish. */
static struct {
	pthread_mutex_t lock;
	pthread_cond_t filled;
	pthread_cond_t drained;
	char *paths[QUEUE_SLOTS];
	size_t added;
	size_t taken;
} queue = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.filled = PTHREAD_COND_INITIALIZER,
	.drained = PTHREAD_COND_INITIALIZER,
};

struct worker {
	pthread_t thread;
	int number;
	uint64_t files;
	uint64_t bytes;
};

static uint32_t crc_table[256];
static atomic_bool failed;

static void complain(const char *what, int cause)
{
	TR("%s failed with errno %d", what, cause);
	fprintf(stderr, "checksum: %s: %s\n", what, strerror(cause));
	failed = true;
}

static void queue_add(char *path)
{
	pthread_mutex_lock(&queue.lock);
	while (queue.added - queue.taken == QUEUE_SLOTS) {
		CTR0(KTR_LOCK, "queue full, the walker waits");
		pthread_cond_wait(&queue.drained, &queue.lock);
	}
	queue.paths[queue.added++ % QUEUE_SLOTS] = path;
	pthread_cond_signal(&queue.filled);
	pthread_mutex_unlock(&queue.lock);
}

static char *queue_take(const struct worker *worker)
{
	char *path;

	pthread_mutex_lock(&queue.lock);
	while (queue.added == queue.taken) {
		CTR1(KTR_LOCK, "queue empty, worker %d waits", worker->number);
		pthread_cond_wait(&queue.filled, &queue.lock);
	}
	path = queue.paths[queue.taken++ % QUEUE_SLOTS];
	pthread_cond_signal(&queue.drained);
	pthread_mutex_unlock(&queue.lock);
	return path;
}

static void crc_prepare(void)
{
	for (uint32_t byte = 0; byte < 256; byte++) {
		uint32_t crc = byte << 24;

		for (int bit = 0; bit < 8; bit++)
			crc = crc << 1 ^ (crc >> 31 != 0 ? CRC_POLYNOMIAL : 0);
		crc_table[byte] = crc;
	}
}

static uint32_t crc_add(uint32_t crc, uint8_t byte)
{
	return crc << 8 ^ crc_table[crc >> 24 ^ byte];
}

static void sum_file(struct worker *worker, const char *path, int fd)
{
	uint8_t block[READ_BYTES];
	uint64_t bytes = 0;
	uint32_t crc = 0;
	ssize_t got;

	while ((got = read(fd, block, sizeof(block))) > 0) {
		CTR3(KTR_BIO, "read %zd bytes at %" PRIu64 " from fd %d", got,
		     bytes, fd);
		for (ssize_t i = 0; i < got; i++)
			crc = crc_add(crc, block[i]);
		bytes += (uint64_t)got;
	}
	if (got < 0) {
		complain(path, errno);
		return;
	}
	for (uint64_t length = bytes; length != 0; length >>= 8)
		crc = crc_add(crc, (uint8_t)length);
	CTR3(KTR_VFS, "summed %s: %" PRIu64 " bytes, crc %08" PRIx32, path,
	     bytes, ~crc);
	printf("%" PRIu32 " %" PRIu64 " %s\n", ~crc, bytes, path);
	worker->files++;
	worker->bytes += bytes;
}

static void *work(void *argument)
{
	struct worker *const worker = argument;
	char *path;

	CTR1(KTR_PROC, "worker %d starts", worker->number);
	while ((path = queue_take(worker)) != NULL) {
		const int fd = open(path, O_RDONLY | O_CLOEXEC);

		if (fd < 0) {
			complain(path, errno);
		} else {
			CTR3(KTR_VFS, "worker %d opened %s as fd %d",
			     worker->number, path, fd);
			sum_file(worker, path, fd);
			close(fd);
		}
		free(path);
	}
	CTR2(KTR_PROC, "worker %d ends after %" PRIu64 " files", worker->number,
	     worker->files);
	return NULL;
}

static int visit(const char *path, const struct stat *status, int type,
		 struct FTW *place)
{
	char *copy;

	if (type == FTW_D)
		CTR2(KTR_VFS, "entering %s at depth %d", path, place->level);
	if (type == FTW_DNR || type == FTW_NS)
		complain(path, EACCES);
	if (type != FTW_F || !S_ISREG(status->st_mode))
		return 0;
	copy = strdup(path);
	if (copy == NULL)
		return -1;
	queue_add(copy);
	return 0;
}

int main(int argc, char **argv)
{
	struct worker workers[WORKERS] = { 0 };
	uint64_t files = 0;
	uint64_t bytes = 0;

	if (argc != 2) {
		fputs("usage: checksum DIRECTORY\n", stderr);
		return 2;
	}
	ITR2("checksumming %s with %d workers", argv[1], WORKERS);
	crc_prepare();
	for (int i = 0; i < WORKERS; i++) {
		int status;

		workers[i].number = i;
		status = pthread_create(&workers[i].thread, NULL, work,
					&workers[i]);
		if (status != 0) {
			complain("starting a worker", status);
			return 1;
		}
	}
	if (nftw(argv[1], visit, OPEN_DIRECTORIES, FTW_PHYS) != 0)
		complain(argv[1], errno);
	for (int i = 0; i < WORKERS; i++)
		queue_add(NULL);
	for (int i = 0; i < WORKERS; i++) {
		pthread_join(workers[i].thread, NULL);
		files += workers[i].files;
		bytes += workers[i].bytes;
	}
	if (fflush(stdout) != 0)
		complain("standard output", errno);
	TR("finished: %" PRIu64 " files, %.1f MiB", files,
	   (double)bytes / (1 << 20));
	return failed ? 1 : 0;
}
