/* TLS 1.3 with a pre-shared key, from memory to memory. The caller does the I/O, and so decides how many
 * system calls it takes.
 *
 * The PSK identity is "coord/VERSION/KEY NAME/PORT". The server can thus turn down another version or key
 * before any costly arithmetic, and say which it was. Later versions keep the first two fields. */
#pragma once

#include "daemon/net/keyring.h"

#include <sys/types.h>

#define TLS_RECORD_BYTES (16 * KIB)

typedef struct TlsContext TlsContext;
typedef struct Tls Tls;

/* `port` is where this host listens. The keyring must outlive the context, and may change. */
int tls_context_new(const Keyring *keyring, uint16_t port, TlsContext **ret_context);
void tls_context_free(TlsContext *context);

int tls_new(TlsContext *context, bool client, Tls **ret_tls);
void tls_free(Tls *tls);

/* Lends bytes from the peer, which tls_handshake() and then tls_read() use up before they return -EAGAIN. */
void tls_feed(Tls *tls, const uint8_t *bytes, size_t size);
/* Returns 0 once both ends have proved the key, or else -EAGAIN, -EKEYREJECTED, -EPROTONOSUPPORT for another
 * version, -EALREADY for a replayed greeting or -EBADMSG. There may be output in any case. */
int tls_handshake(Tls *tls);
/* Part of the client's greeting: the same at both ends, and different for each connection. */
uint64_t tls_nonce(const Tls *tls);
/* On a server: the port at which the client says that it listens, or 0. */
uint16_t tls_client_port(const Tls *tls);
/* Returns the size of the next record, -EAGAIN, -ECONNRESET at the end of the stream or -EBADMSG. */
ssize_t tls_read(Tls *tls, uint8_t ret_bytes[static TLS_RECORD_BYTES]);
/* Adds one record to the output. */
int tls_write(Tls *tls, const uint8_t *bytes, size_t size);

/* Returns how many bytes wait to go to the peer. `ret_bytes` may be NULL. */
size_t tls_output(const Tls *tls, const uint8_t **ret_bytes);
void tls_output_sent(Tls *tls, size_t size);
