/* SPDX-License-Identifier: GPL-2.0-only */
/* The calls that we use of version 1 of QEMU's interface for plugins. Debian 12 has no header. */
#ifndef BENCH_QEMU_H
#define BENCH_QEMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define QEMU_INTERFACE 1
#define QEMU_NO_REGISTERS 0
#define QEMU_READS_AND_WRITES 3

struct qemu_block;
struct qemu_instruction;
struct qemu_place;

typedef void qemu_translate_fn(uint64_t plugin, struct qemu_block *block);
typedef void qemu_execute_fn(unsigned int cpu, void *arg);
typedef void qemu_access_fn(unsigned int cpu, uint32_t access, uint64_t address, void *arg);

/* The plugin defines these two. */
extern int qemu_plugin_version;
int qemu_plugin_install(uint64_t plugin, const void *about, int argc, char **argv);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, qemu_translate_fn *fn);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_instruction *instruction,
					    qemu_execute_fn *fn, int registers, void *arg);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_instruction *instruction, qemu_access_fn *fn,
				      int registers, int kinds, void *arg);

size_t qemu_plugin_tb_n_insns(const struct qemu_block *block);
struct qemu_instruction *qemu_plugin_tb_get_insn(const struct qemu_block *block, size_t index);
const void *qemu_plugin_insn_data(const struct qemu_instruction *instruction);
size_t qemu_plugin_insn_size(const struct qemu_instruction *instruction);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_instruction *instruction);

bool qemu_plugin_mem_is_store(uint32_t access);
struct qemu_place *qemu_plugin_get_hwaddr(uint32_t access, uint64_t address);
bool qemu_plugin_hwaddr_is_io(const struct qemu_place *place);
uint64_t qemu_plugin_hwaddr_phys_addr(const struct qemu_place *place);

#endif
