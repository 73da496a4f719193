// SPDX-License-Identifier: GPL-2.0-only
/* OpenSSL keeps its errors in a queue for each thread, which the tasks on that thread share. */
/* kernels: 6.1 6.12 */
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "lib/sync.h"

#define CONNECTIONS 100
#define IMPOSTOR (CONNECTIONS - 1)

static SSL_CTX *context;
static int sockets[CONNECTIONS][2];
static struct kloom_waitgroup connecting, failing;

/* The pattern of docs/api/libraries.md: no wait between clearing the queue and reading it. */
static int transfer(SSL *ssl, char *byte, bool writing)
{
	for (;;) {
		int result;

		ERR_clear_error();
		result = writing ? SSL_write(ssl, byte, 1) : SSL_read(ssl, byte, 1);
		if (result > 0)
			return 0;
		result = SSL_get_error(ssl, result);
		if (result != SSL_ERROR_WANT_READ && result != SSL_ERROR_WANT_WRITE)
			return -EPROTO;
		CHECK_GT(kloom_wait_fd(SSL_get_fd(ssl),
				       result == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT,
				       patience()),
			 0);
	}
}

/* A shared key needs no certificate, and little arithmetic. */
static unsigned int server_key(SSL *ssl, const char *identity, unsigned char *key,
			       unsigned int room)
{
	(void)ssl;
	(void)identity;
	CHECK_GE(room, 16);
	memset(key, 'k', 16);
	return 16;
}

static unsigned int client_key(SSL *ssl, const char *hint, char *identity,
			       unsigned int identity_room, unsigned char *key, unsigned int room)
{
	(void)hint;
	CHECK_GE(room, 16);
	snprintf(identity, identity_room, "client");
	memset(key, SSL_get_fd(ssl) == sockets[IMPOSTOR][1] ? 'x' : 'k', 16);
	return 16;
}

static SSL *new_ssl(int fd, void (*set_side)(SSL *))
{
	SSL *ssl = SSL_new(context);

	CHECK(ssl && SSL_set_fd(ssl, fd));
	set_side(ssl);
	return ssl;
}

static void *serve(void *index)
{
	SSL *ssl = new_ssl(sockets[as_int(index)][0], SSL_set_accept_state);
	char byte;

	for (int i = 0; i < 2; i++)
		if (transfer(ssl, &byte, false) || transfer(ssl, &byte, true))
			return as_ptr(1);
	return NULL;
}

static void echo(SSL *ssl, char sent)
{
	char received;

	CHECK_OK(transfer(ssl, &sent, true));
	CHECK_OK(transfer(ssl, &received, false));
	CHECK_EQ(received, sent);
}

/* The impostor fails, and leaves its errors in the queue, when all the others are connected. */
static void *call(void *index)
{
	SSL *ssl = new_ssl(sockets[as_int(index)][1], SSL_set_connect_state);

	if (as_int(index) == IMPOSTOR) {
		CHECK_OK(kloom_waitgroup_wait(&connecting, patience()));
		CHECK_EQ(transfer(ssl, "x", true), -EPROTO);
		CHECK(ERR_peek_error());
		CHECK_OK(kloom_waitgroup_done(&failing));
		return as_ptr(1);
	}
	echo(ssl, 'a');
	CHECK_OK(kloom_waitgroup_done(&connecting));
	CHECK_OK(kloom_waitgroup_wait(&failing, patience()));
	echo(ssl, 'b');
	return NULL;
}

TASK_TEST(one_failed_handshake_harms_no_other_connection, DEFAULT_CONFIG)
{
	kloom_task_t *servers;

	context = SSL_CTX_new(TLS_method());
	CHECK(context && SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION));
	CHECK(SSL_CTX_set_cipher_list(context, "PSK-AES128-GCM-SHA256"));
	SSL_CTX_set_psk_server_callback(context, server_key);
	SSL_CTX_set_psk_client_callback(context, client_key);
	for (int i = 0; i < CONNECTIONS; i++)
		CHECK_SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets[i]));
	CHECK_OK(kloom_waitgroup_add(&connecting, CONNECTIONS - 1));
	CHECK_OK(kloom_waitgroup_add(&failing, 1));

	servers = spawn_many(CONNECTIONS, serve);
	CHECK_EQ(join_all(spawn_many(CONNECTIONS, call), CONNECTIONS), 1);
	CHECK_EQ(join_all(servers, CONNECTIONS), 1);
}

TEST_HARNESS_MAIN
