// SPDX-License-Identifier: GPL-2.0-only
/*
 * A plugin for QEMU that finds the cache lines which pass between CPUs. It takes log=FILE, and a
 * guest whose CPUs share one host thread. At each MARK_STOP it writes the file anew, with
 *
 *	LINE INSTRUCTION WRITES TAKES FETCHES
 *
 * for each instruction that has used such a line since MARK_START. A take is a write to a line that
 * another CPU wrote last. A fetch is a CPU's first read of such a line since that write. The line's
 * address is physical, so it is the same in every mapping. Both addresses are hexadecimal.
 */
#include <err.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "marks.h"
#include "qemu.h"

#define LINE_SIZE 64
#define MAX_LINES ((UINT64_C(8) << 30) / LINE_SIZE)
#define MAX_CPUS 16

/* @writer and @readers are masks of CPUs. */
struct line {
	uint16_t writer;
	uint16_t readers;
	bool has_passed;
};

struct use {
	uint64_t line, instruction;
	uint64_t writes, takes, fetches;
};

int qemu_plugin_version = QEMU_INTERFACE;

static char *log_path;
static struct line *lines; /* NULL except between the marks */
static void *uses; /* a tsearch() tree of struct use */

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		err(1, "sharing");
	return memory;
}

static int compare_uses(const void *left, const void *right)
{
	const struct use *a = left, *b = right;

	if (a->line != b->line)
		return a->line < b->line ? -1 : 1;
	return (a->instruction > b->instruction) - (a->instruction < b->instruction);
}

static struct use *use_of(const struct line *line, void *instruction)
{
	struct use key = { .line = (line - lines) * LINE_SIZE,
			   .instruction = (uintptr_t)instruction };
	struct use **found = tsearch(&key, &uses, compare_uses);

	if (!found)
		err(1, "sharing");
	if (*found == &key)
		*found = memcpy(allocate(1, sizeof(key)), &key, sizeof(key));
	return *found;
}

static void note_write(struct line *line, uint16_t cpu, void *instruction)
{
	bool takes = line->writer & ~cpu;

	line->writer = line->readers = cpu;
	line->has_passed |= takes;
	if (line->has_passed) {
		struct use *use = use_of(line, instruction);

		use->writes++;
		use->takes += takes;
	}
}

static void note_read(struct line *line, uint16_t cpu, void *instruction)
{
	if (!line->writer || line->readers & cpu)
		return;
	line->readers |= cpu;
	line->has_passed = true;
	use_of(line, instruction)->fetches++;
}

static void note_access(unsigned int cpu, uint32_t access, uint64_t address, void *instruction)
{
	struct qemu_place *place = lines ? qemu_plugin_get_hwaddr(access, address) : NULL;
	uint64_t index;

	if (!place || qemu_plugin_hwaddr_is_io(place))
		return;
	index = qemu_plugin_hwaddr_phys_addr(place) / LINE_SIZE;
	if (index >= MAX_LINES || cpu >= MAX_CPUS)
		errx(1, "sharing: the guest has too much memory or too many CPUs");
	if (qemu_plugin_mem_is_store(access))
		note_write(&lines[index], 1U << cpu, instruction);
	else
		note_read(&lines[index], 1U << cpu, instruction);
}

static void print_use(const void *node, VISIT visit, void *log)
{
	const struct use *use = *(struct use *const *)node;

	if (visit == postorder || visit == leaf)
		fprintf(log, "%" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
			use->line, use->instruction, use->writes, use->takes, use->fetches);
}

static void forget(void)
{
	tdestroy(uses, free);
	free(lines);
	uses = lines = NULL;
}

static void start(unsigned int cpu, void *unused)
{
	(void)cpu, (void)unused;
	forget();
	lines = allocate(MAX_LINES, sizeof(*lines));
}

static void stop(unsigned int cpu, void *unused)
{
	FILE *log = fopen(log_path, "w");

	(void)cpu, (void)unused;
	if (!log)
		err(1, "%s", log_path);
	twalk_r(uses, print_use, log);
	if (fclose(log))
		err(1, "%s", log_path);
	forget();
}

static bool is_mark(const struct qemu_instruction *instruction, uint32_t offset)
{
	struct {
		uint8_t opcode[4];
		uint32_t offset;
	} mark = { { MARK_OPCODE }, offset };

	return qemu_plugin_insn_size(instruction) == sizeof(mark) &&
	       !memcmp(qemu_plugin_insn_data(instruction), &mark, sizeof(mark));
}

static void instrument(struct qemu_instruction *instruction)
{
	void *address = (void *)(uintptr_t)qemu_plugin_insn_vaddr(instruction);

	if (is_mark(instruction, MARK_START))
		qemu_plugin_register_vcpu_insn_exec_cb(instruction, start, QEMU_NO_REGISTERS, NULL);
	else if (is_mark(instruction, MARK_STOP))
		qemu_plugin_register_vcpu_insn_exec_cb(instruction, stop, QEMU_NO_REGISTERS, NULL);
	else
		qemu_plugin_register_vcpu_mem_cb(instruction, note_access, QEMU_NO_REGISTERS,
						 QEMU_READS_AND_WRITES, address);
}

static void translate(uint64_t plugin, struct qemu_block *block)
{
	(void)plugin;
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++)
		instrument(qemu_plugin_tb_get_insn(block, i));
}

int qemu_plugin_install(uint64_t plugin, const void *about, int argc, char **argv)
{
	(void)about;
	if (argc != 1 || sscanf(argv[0], "log=%m[^\n]", &log_path) != 1) {
		warnx("sharing: the one argument is log=FILE");
		return 1;
	}
	qemu_plugin_register_vcpu_tb_trans_cb(plugin, translate);
	return 0;
}
