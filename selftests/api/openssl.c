// SPDX-License-Identifier: GPL-2.0-only
/* The recipe for OpenSSL in docs/api/libraries.md. */
/* kernels: 6.1 6.12 */
#include "lib/sync.h"
#include "recipes/openssl.h"

#define CONNECTIONS 100
#define IMPOSTOR (CONNECTIONS - 1)

static SSL_CTX *context;
static int sockets[CONNECTIONS][2];
static struct kloom_waitgroup connecting, failing;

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

	CHECK(ssl);
	CHECK_OK(tls_attach(ssl, fd));
	set_side(ssl);
	return ssl;
}

static void *serve(void *index)
{
	SSL *ssl = new_ssl(sockets[as_int(index)][0], SSL_set_accept_state);
	char byte;

	for (int i = 0; i < 2; i++)
		if (tls_read(ssl, &byte, 1, patience()) != 1 ||
		    tls_write(ssl, &byte, 1, patience()) != 1)
			return as_ptr(1);
	return NULL;
}

static void echo(SSL *ssl, char sent)
{
	char received;

	CHECK_EQ(tls_write(ssl, &sent, 1, patience()), 1);
	CHECK_EQ(tls_read(ssl, &received, 1, patience()), 1);
	CHECK_EQ(received, sent);
}

/* The impostor fails, and leaves its errors in the queue, when all the others are connected. */
static void *call(void *index)
{
	SSL *ssl = new_ssl(sockets[as_int(index)][1], SSL_set_connect_state);

	if (as_int(index) == IMPOSTOR) {
		CHECK_OK(kloom_waitgroup_wait(&connecting, patience()));
		CHECK_EQ(tls_write(ssl, "x", 1, patience()), -EBADMSG);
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

static void prepare(void)
{
	signal(SIGPIPE, SIG_DFL);
	context = SSL_CTX_new(TLS_method());
	CHECK(context && SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION));
	CHECK(SSL_CTX_set_cipher_list(context, "PSK-AES128-GCM-SHA256"));
	SSL_CTX_set_psk_server_callback(context, server_key);
	SSL_CTX_set_psk_client_callback(context, client_key);
	for (int i = 0; i < CONNECTIONS; i++)
		unix_pair(sockets[i]);
}

/* OpenSSL keeps its errors in a queue for each thread, which the tasks on that thread share. */
TASK_TEST(one_failed_handshake_harms_no_other_connection, DEFAULT_CONFIG)
{
	kloom_task_t *servers;

	prepare();
	CHECK_OK(kloom_waitgroup_add(&connecting, CONNECTIONS - 1));
	CHECK_OK(kloom_waitgroup_add(&failing, 1));

	servers = spawn_many(CONNECTIONS, serve);
	CHECK_EQ(join_all(spawn_many(CONNECTIONS, call), CONNECTIONS), 1);
	CHECK_EQ(join_all(servers, CONNECTIONS), 1);
}

static void *say_a_byte_and_hang_up(void *politely)
{
	int fd = sockets[!!politely][1];
	SSL *ssl = new_ssl(fd, SSL_set_connect_state);

	CHECK_EQ(tls_write(ssl, "x", 1, patience()), 1);
	if (politely)
		CHECK_OK(SSL_shutdown(ssl));
	SSL_free(ssl);
	close(fd);
	return NULL;
}

static SSL *outlive_a_client(bool polite)
{
	SSL *ssl = new_ssl(sockets[polite][0], SSL_set_accept_state);
	kloom_task_t client = spawn(say_a_byte_and_hang_up, as_ptr(polite));
	char byte;

	CHECK_EQ(tls_read(ssl, &byte, 1, patience()), 1);
	join(client);
	return ssl;
}

TASK_TEST(a_write_to_a_client_that_has_hung_up_is_an_error, DEFAULT_CONFIG)
{
	prepare();
	CHECK_EQ(tls_write(outlive_a_client(false), "x", 1, patience()), -EPIPE);
}

TASK_TEST(a_read_tells_a_hang_up_from_the_end, DEFAULT_CONFIG)
{
	char byte;

	prepare();
	CHECK_EQ(tls_read(outlive_a_client(false), &byte, 1, patience()), -ECONNRESET);
	CHECK_EQ(tls_read(outlive_a_client(true), &byte, 1, patience()), 0);
}

TEST_HARNESS_MAIN
