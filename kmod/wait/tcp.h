/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_TCP_H
#define _KLOOM_TCP_H

#include <net/tcp.h>

/*
 * Returns true only if the socket is plain TCP and a poll would find nothing to read. This costs a
 * tenth of a poll. False says nothing about the socket.
 */
static __always_inline bool kloom_tcp_is_quiet(const struct sock *sk)
{
	return sk && sk_is_tcp(sk) && READ_ONCE(sk->sk_state) == TCP_ESTABLISHED &&
	       !tcp_epollin_ready(sk, 1) && !READ_ONCE(sk->sk_err) && !READ_ONCE(sk->sk_shutdown) &&
	       !READ_ONCE(sk->sk_prot)->sock_is_readable && !READ_ONCE(inet_csk(sk)->icsk_ulp_ops);
}

#endif /* _KLOOM_TCP_H */
