/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sockets whose wait queue, operations or struct socket change while they are open. The fuzzer
 * uses these on descriptors that other threads are closing, so a failure only gives false.
 */
#ifndef SELFTESTS_CHANGING_H
#define SELFTESTS_CHANGING_H

#include <netinet/tcp.h>
#include <sys/syscall.h>

#include "helpers.h"

#include <linux/bpf.h>
#include <linux/sctp.h>
#include <linux/tls.h>

/* IPPROTO_SMC, which older headers lack. */
#define INET_SMC 256

struct socket_kind {
	int family, type, protocol;
};

/* clang-format off */
#define TCP_KIND { AF_INET, SOCK_STREAM, 0 }
#define SMC_KIND { AF_SMC, SOCK_STREAM, 0 }
#define MPTCP_KIND { AF_INET, SOCK_STREAM, IPPROTO_MPTCP }
/* clang-format on */

/* fds[0] starts as the client and fds[1] as a listener. After the change they are connected. */
struct changing {
	struct socket_kind client, server;
	bool (*prepare)(const int fds[2]); /* may be NULL */
	bool (*change)(const int fds[2]);
};

static inline bool set_option(int fd, int level, int name, int value)
{
	return !setsockopt(fd, level, name, &value, sizeof(value));
}

/* The port of @fd on loopback, whatever address @fd is bound to. */
static inline struct sockaddr_in loopback_address_of(int fd)
{
	struct sockaddr_in address = { 0 };

	getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) });
	return loopback_at(ntohs(address.sin_port));
}

static inline bool connect_client(const int fds[2])
{
	struct sockaddr_in address = loopback_address_of(fds[1]);

	return !connect(fds[0], (struct sockaddr *)&address, sizeof(address)) ||
	       errno == EINPROGRESS;
}

/* The connection takes the listener's descriptor number and its blocking mode. */
static inline bool replace_listener(int listener, int connection)
{
	bool replaced = connection >= 0 && !fcntl(connection, F_SETFL, fcntl(listener, F_GETFL)) &&
			dup2(connection, listener) >= 0;

	if (connection >= 0)
		close(connection);
	return replaced;
}

static inline bool answer(const int fds[2])
{
	/* cppcheck-suppress nullPointer ; the address is optional */
	return replace_listener(fds[1], accept(fds[1], NULL, NULL));
}

static inline bool establish(const int fds[2])
{
	return connect_client(fds) && answer(fds);
}

/* A non-blocking SMC socket falls back to TCP in a work item, after connect() has returned. */
static inline bool unblock_client(const int fds[2])
{
	return !fcntl(fds[0], F_SETFL, O_NONBLOCK);
}

/* SMC has no Fast Open, and falls back to TCP when any option of Fast Open is set. */
static inline bool establish_after_option(const int fds[2])
{
	return set_option(fds[0], IPPROTO_TCP, TCP_FASTOPEN_NO_COOKIE, 0) && establish(fds);
}

static inline bool establish_by_sending(const int fds[2])
{
	struct sockaddr_in address = loopback_address_of(fds[1]);
	ssize_t sent = sendto(fds[0], "", 0, MSG_FASTOPEN | MSG_NOSIGNAL,
			      (struct sockaddr *)&address, sizeof(address));

	return (!sent || errno == EINPROGRESS) && answer(fds);
}

static inline bool establish_for_tls(const int fds[2])
{
	return establish(fds) && !setsockopt(fds[1], IPPROTO_TCP, TCP_ULP, "tls", 3);
}

static inline bool set_tls_keys(int fd)
{
	static const struct tls12_crypto_info_aes_gcm_128 keys = {
		.info = { TLS_1_2_VERSION, TLS_CIPHER_AES_GCM_128 },
	};

	return !setsockopt(fd, SOL_TLS, TLS_TX, &keys, sizeof(keys)) &&
	       !setsockopt(fd, SOL_TLS, TLS_RX, &keys, sizeof(keys));
}

static inline bool start_tls(const int fds[2])
{
	return !setsockopt(fds[0], IPPROTO_TCP, TCP_ULP, "tls", 3) && set_tls_keys(fds[0]) &&
	       set_tls_keys(fds[1]);
}

#define BPF(command, ...) \
	((int)syscall(SYS_bpf, command, &(union bpf_attr){ __VA_ARGS__ }, sizeof(union bpf_attr)))

/*
 * When a socket leaves a map, Linux drops the data in the map's queue, and warns "TCP recvmsg seq #
 * bug" at a later read. A program that cannot rule that out defines this as 0. The map then has no
 * BPF program, and the data stays in the socket.
 */
#ifndef SOCKMAP_TAKES_DATA
#define SOCKMAP_TAKES_DATA 1
#endif

/*
 * The process's one sockmap. Its BPF program passes all data, and Linux moves such data to a queue
 * of the map's own.
 */
static inline int sockmap(void)
{
	static const struct bpf_insn pass[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = SK_PASS },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static atomic_int map = -1;
	int program;

	if (map >= 0)
		return map;
	map = BPF(BPF_MAP_CREATE, .map_type = BPF_MAP_TYPE_SOCKMAP, .key_size = sizeof(int),
		  .value_size = sizeof(int), .max_entries = 128);
	if (!SOCKMAP_TAKES_DATA)
		return map;
	program = BPF(BPF_PROG_LOAD, .prog_type = BPF_PROG_TYPE_SK_SKB, .insns = (uintptr_t)pass,
		      .insn_cnt = ARRAY_SIZE(pass), .license = (uintptr_t) "GPL");
	if (BPF(BPF_PROG_ATTACH, .target_fd = map, .attach_bpf_fd = program,
		.attach_type = BPF_SK_SKB_VERDICT))
		map = -1;
	return map;
}

static inline bool enter_sockmap(const int fds[2])
{
	return !BPF(BPF_MAP_UPDATE_ELEM, .map_fd = sockmap(), .key = (uintptr_t)fds,
		    .value = (uintptr_t)fds);
}

static inline bool establish_for_sockmap(const int fds[2])
{
	return sockmap() >= 0 && establish(fds);
}

static inline bool establish_in_sockmap(const int fds[2])
{
	return establish_for_sockmap(fds) && enter_sockmap(fds);
}

static inline bool leave_sockmap(const int fds[2])
{
	return !BPF(BPF_MAP_DELETE_ELEM, .map_fd = sockmap(), .key = (uintptr_t)fds);
}

/* A full receiver drops a chunk, which by default is sent again only after a second. */
static inline bool associate(const int fds[2])
{
	const struct sctp_rtoinfo timeouts = { .srto_initial = 20, .srto_min = 20 };

	for (int i = 0; i < 2; i++)
		if (setsockopt(fds[i], IPPROTO_SCTP, SCTP_RTOINFO, &timeouts, sizeof(timeouts)))
			return false;
	return connect_client(fds);
}

static inline bool peel_off(const int fds[2])
{
	struct {
		uint32_t count;
		sctp_assoc_t first;
	} list;
	sctp_peeloff_arg_t peeled = { 0 };

	if (getsockopt(fds[1], IPPROTO_SCTP, SCTP_GET_ASSOC_ID_LIST, &list,
		       &(socklen_t){ sizeof(list) }) ||
	    !list.count)
		return false;
	peeled.associd = list.first;
	return getsockopt(fds[1], IPPROTO_SCTP, SCTP_SOCKOPT_PEELOFF, &peeled,
			  &(socklen_t){ sizeof(peeled) }) >= 0 &&
	       replace_listener(fds[1], peeled.sd);
}

/* CASE(name, what to give modprobe, the members of a struct changing) */
/* clang-format off */
#define FOR_EACH_CHANGING(CASE)								\
	CASE(smc_connect, "smc", SMC_KIND, TCP_KIND, NULL, establish)			\
	CASE(smc_connect_later, "smc", SMC_KIND, TCP_KIND, unblock_client, establish)	\
	CASE(smc_option, "smc", SMC_KIND, TCP_KIND, NULL, establish_after_option)	\
	CASE(smc_send, "smc", SMC_KIND, TCP_KIND, NULL, establish_by_sending)		\
	CASE(smc_accept, "smc", TCP_KIND, SMC_KIND, NULL, establish)			\
	CASE(smc_inet, "smc", { AF_INET, SOCK_STREAM, INET_SMC }, TCP_KIND, NULL, establish) \
	CASE(mptcp, "", MPTCP_KIND, MPTCP_KIND, NULL, establish)			\
	CASE(mptcp_connect, "", MPTCP_KIND, TCP_KIND, NULL, establish)			\
	CASE(mptcp_accept, "", TCP_KIND, MPTCP_KIND, NULL, establish)			\
	CASE(tls, "tls", TCP_KIND, TCP_KIND, establish_for_tls, start_tls)		\
	CASE(sockmap_enter, "", TCP_KIND, TCP_KIND, establish_for_sockmap, enter_sockmap) \
	CASE(sockmap_leave, "", TCP_KIND, TCP_KIND, establish_in_sockmap, leave_sockmap) \
	CASE(sctp_peel_off, "sctp", { AF_INET, SOCK_STREAM, IPPROTO_SCTP },		\
	     { AF_INET, SOCK_SEQPACKET, IPPROTO_SCTP }, associate, peel_off)
/* clang-format on */

/* Leaves the sockets as they are before the change. The caller closes them, even on failure. */
static inline bool open_changing(const struct changing *how, int fds[2])
{
	struct sockaddr_in any_port = loopback_at(0);

	fds[0] = socket(how->client.family, how->client.type, how->client.protocol);
	fds[1] = socket(how->server.family, how->server.type, how->server.protocol);
	return fds[0] >= 0 && fds[1] >= 0 &&
	       !bind(fds[1], (struct sockaddr *)&any_port, sizeof(any_port)) &&
	       !listen(fds[1], 1) && (!how->prepare || how->prepare(fds));
}

#endif
