#include "daemon/net/tls.h"

#include <errno.h>
#include <gnutls/gnutls.h>

#define LINK_VERSION "1"
#define GREETINGS_REMEMBERED 1024
#define PRIORITIES                                                                                           \
    "NONE:+VERS-TLS1.3:+ECDHE-PSK:+GROUP-X25519:+AES-128-GCM:+CHACHA20-POLY1305:+AEAD:+SIGN-ALL:%NO_TICKETS"

struct TlsContext {
    const Keyring *keyring;
    uint16_t port;
    gnutls_priority_t priorities;
    gnutls_psk_client_credentials_t client;
    gnutls_psk_server_credentials_t server;
    /* A recorded greeting never yields a link, but would cost a key exchange each time it is played. So we
     * keep a ring of the nonces of those that were genuine. */
    uint64_t greetings[GREETINGS_REMEMBERED];
    size_t n_greetings;
};

struct Tls {
    TlsContext *context;
    gnutls_session_t session;
    const uint8_t *input;
    size_t input_size;
    GByteArray *output; /* NULL while there is none */
    size_t output_sent;
    /* What a server has made of the greeting. */
    int refusal;
    uint64_t nonce; /* until it is remembered */
    uint16_t client_port;
};

static int datum_copy(const NetKey *key, gnutls_datum_t *ret_datum) {
    uint8_t *bytes = gnutls_malloc(sizeof key->bytes);
    if (!bytes)
        return -1;
    memcpy(bytes, key->bytes, sizeof key->bytes);
    *ret_datum = (gnutls_datum_t){bytes, sizeof key->bytes};
    return 0;
}

static int on_client_key(gnutls_session_t session, char **ret_identity, gnutls_datum_t *ret_key) {
    const Tls *tls = gnutls_session_get_ptr(session);
    const DerivedKeys *keys = &tls->context->keyring->entries[0];
    g_autofree char *identity =
        g_strdup_printf("coord/" LINK_VERSION "/%s/%u", keys->name, tls->context->port);
    if (datum_copy(&keys->link, ret_key) < 0)
        return -1;
    *ret_identity = gnutls_strdup(identity);
    return *ret_identity ? 0 : -1;
}

static int identity_look_up(Tls *tls, const char *identity, const NetKey **ret_key) {
    g_auto(GStrv) fields = g_strsplit(identity, "/", 4);
    unsigned n_fields = g_strv_length(fields);
    guint64 port;
    if (n_fields < 2 || !g_str_equal(fields[0], "coord"))
        return -EBADMSG;
    if (n_fields == 4 && g_ascii_string_to_unsigned(fields[3], 10, 1, UINT16_MAX, &port, NULL))
        tls->client_port = port;
    if (!g_str_equal(fields[1], LINK_VERSION))
        return -EPROTONOSUPPORT;
    if (tls->client_port == 0)
        return -EBADMSG;

    const Keyring *keyring = tls->context->keyring;
    for (size_t i = 0; i < keyring->n_entries; i++)
        if (g_str_equal(fields[2], keyring->entries[i].name)) {
            *ret_key = &keyring->entries[i].link;
            return 0;
        }
    return -EKEYREJECTED;
}

uint64_t tls_nonce(const Tls *tls) {
    gnutls_datum_t random;
    uint64_t nonce;
    gnutls_session_get_random(tls->session, &random, NULL);
    memcpy(&nonce, random.data + random.size - sizeof nonce, sizeof nonce);
    return nonce;
}

static int on_server_key(gnutls_session_t session, const char *identity, gnutls_datum_t *ret_key) {
    Tls *tls = gnutls_session_get_ptr(session);
    const NetKey *key = NULL;
    tls->refusal = identity_look_up(tls, identity, &key);
    if (tls->refusal < 0)
        return -1;

    tls->nonce = tls_nonce(tls);
    for (size_t i = 0; i < MIN(tls->context->n_greetings, GREETINGS_REMEMBERED); i++)
        if (tls->context->greetings[i] == tls->nonce) {
            tls->refusal = -EALREADY;
            return -1;
        }
    return datum_copy(key, ret_key);
}

int tls_context_new(const Keyring *keyring, uint16_t port, TlsContext **ret_context) {
    TlsContext *context = g_new0(TlsContext, 1);
    context->keyring = keyring;
    context->port = port;
    if (gnutls_priority_init(&context->priorities, PRIORITIES, NULL) < 0 ||
        gnutls_psk_allocate_client_credentials(&context->client) < 0 ||
        gnutls_psk_allocate_server_credentials(&context->server) < 0) {
        tls_context_free(context);
        return -ENOTSUP;
    }
    gnutls_psk_set_client_credentials_function(context->client, on_client_key);
    gnutls_psk_set_server_credentials_function(context->server, on_server_key);
    *ret_context = context;
    return 0;
}

void tls_context_free(TlsContext *context) {
    if (!context)
        return;
    g_clear_pointer(&context->priorities, gnutls_priority_deinit);
    g_clear_pointer(&context->client, gnutls_psk_free_client_credentials);
    g_clear_pointer(&context->server, gnutls_psk_free_server_credentials);
    g_free(context);
}

static ssize_t on_pull(gnutls_transport_ptr_t userdata, void *bytes, size_t capacity) {
    Tls *tls = userdata;
    size_t size = MIN(capacity, tls->input_size);
    if (size == 0) {
        gnutls_transport_set_errno(tls->session, EAGAIN);
        return -1;
    }
    memcpy(bytes, tls->input, size);
    tls->input += size;
    tls->input_size -= size;
    return (ssize_t)size;
}

static int on_poll(gnutls_transport_ptr_t userdata, unsigned timeout_msec) {
    const Tls *tls = userdata;
    return tls->input_size > 0;
}

static ssize_t on_push(gnutls_transport_ptr_t userdata, const void *bytes, size_t size) {
    Tls *tls = userdata;
    if (!tls->output)
        tls->output = g_byte_array_new();
    g_byte_array_append(tls->output, bytes, size);
    return (ssize_t)size;
}

int tls_new(TlsContext *context, bool client, Tls **ret_tls) {
    gnutls_session_t session;
    if (gnutls_init(&session,
                    (client ? GNUTLS_CLIENT : GNUTLS_SERVER) | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS) < 0)
        return -ENOMEM;
    void *credentials = client ? (void *)context->client : (void *)context->server;
    if (gnutls_priority_set(session, context->priorities) < 0 ||
        gnutls_credentials_set(session, GNUTLS_CRD_PSK, credentials) < 0) {
        gnutls_deinit(session);
        return -ENOMEM;
    }

    Tls *tls = g_new(Tls, 1);
    *tls = (Tls){.context = context, .session = session};
    gnutls_session_set_ptr(session, tls);
    gnutls_transport_set_ptr(session, tls);
    gnutls_transport_set_pull_function(session, on_pull);
    gnutls_transport_set_pull_timeout_function(session, on_poll);
    gnutls_transport_set_push_function(session, on_push);
    /* GnuTLS would time the handshake by the wall clock. The link has a timer of its own. */
    gnutls_handshake_set_timeout(session, 0);
    *ret_tls = tls;
    return 0;
}

void tls_free(Tls *tls) {
    if (!tls)
        return;
    gnutls_deinit(tls->session);
    g_clear_pointer(&tls->output, g_byte_array_unref);
    g_free(tls);
}

void tls_feed(Tls *tls, const uint8_t *bytes, size_t size) {
    tls->input = bytes;
    tls->input_size = size;
}

/* The server's reason travels as an alert. Nothing vouches for it, so it only ever serves to explain. */
static int handshake_failure(Tls *tls, int error) {
    static const struct {
        int refusal;
        gnutls_alert_description_t alert;
    } reasons[] = {
        {-EKEYREJECTED, GNUTLS_A_UNKNOWN_PSK_IDENTITY},
        {-EPROTONOSUPPORT, GNUTLS_A_PROTOCOL_VERSION},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++) {
        if (tls->refusal == reasons[i].refusal)
            gnutls_alert_send(tls->session, GNUTLS_AL_FATAL, reasons[i].alert);
        else if (error == GNUTLS_E_FATAL_ALERT_RECEIVED && gnutls_alert_get(tls->session) == reasons[i].alert)
            return reasons[i].refusal;
    }
    return tls->refusal < 0 ? tls->refusal : -EBADMSG;
}

int tls_handshake(Tls *tls) {
    int r;
    size_t before;
    do {
        before = tls->input_size;
        r = gnutls_handshake(tls->session);
    } while (r == GNUTLS_E_AGAIN && tls->input_size > 0 && tls->input_size < before);

    /* A server answers only a greeting that was made with the key. */
    if (tls->nonce != 0 && tls->output) {
        tls->context->greetings[tls->context->n_greetings++ % GREETINGS_REMEMBERED] = tls->nonce;
        tls->nonce = 0;
    }
    if (r == GNUTLS_E_AGAIN && tls->input_size == 0)
        return -EAGAIN;
    return r < 0 ? handshake_failure(tls, r) : 0;
}

uint16_t tls_client_port(const Tls *tls) {
    return tls->client_port;
}

ssize_t tls_read(Tls *tls, uint8_t ret_bytes[static TLS_RECORD_BYTES]) {
    /* GnuTLS pulls no more than one record at a time, and says "again" after one that only renews keys. */
    while (tls->input_size > 0) {
        size_t before = tls->input_size;
        ssize_t size = gnutls_record_recv(tls->session, ret_bytes, TLS_RECORD_BYTES);
        if (size >= 0)
            return size > 0 ? size : -ECONNRESET;
        if (size != GNUTLS_E_AGAIN || tls->input_size == before)
            return -EBADMSG;
    }
    return -EAGAIN;
}

int tls_write(Tls *tls, const uint8_t *bytes, size_t size) {
    return gnutls_record_send(tls->session, bytes, size) == (ssize_t)size ? 0 : -EIO;
}

size_t tls_output(const Tls *tls, const uint8_t **ret_bytes) {
    if (!tls->output)
        return 0;
    if (ret_bytes)
        *ret_bytes = tls->output->data + tls->output_sent;
    return tls->output->len - tls->output_sent;
}

void tls_output_sent(Tls *tls, size_t size) {
    tls->output_sent += size;
    if (tls->output_sent == tls->output->len) {
        g_clear_pointer(&tls->output, g_byte_array_unref);
        tls->output_sent = 0;
    }
}
