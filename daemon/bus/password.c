/* yescrypt runs on a thread of its own. A connection remembers each verdict under a keyed digest of the
 * password, so the password itself is only ever in the call's message, which sd-bus wipes. */
#include "daemon/bus/access.h"

#include <crypt.h>
#include <errno.h>
#include <gnutls/crypto.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define GUESS_BURST 10
#define GUESS_INTERVAL_USEC SEC
#define VERDICTS_PER_CLIENT 1024

typedef struct Verdict {
    uint64_t revision; /* of the Password */
    uint8_t digest[32];
    bool right;
} Verdict;

struct HashJob {
    const char *password; /* in the message */
    char *setting;
    uint64_t revision; /* of the Password to verify, or 0 to make a hash */
    char *hash;        /* NULL if it failed */
    int done_fd;
    sd_event_source *done_source;
    pthread_t thread;
    bool joinable;
};

static Verdict verdict_for(const Call *call, uint64_t revision) {
    Verdict verdict = {.revision = revision};
    const char *password = call->options.password;
    if (gnutls_hmac_fast(GNUTLS_MAC_SHA256, call->bus->password_secret, sizeof call->bus->password_secret,
                         password, strlen(password), verdict.digest) < 0)
        g_error("GnuTLS has no SHA-256");
    return verdict;
}

Proof password_recall(const Call *call, const Password *guard) {
    const GArray *verdicts = call->client->proofs;
    if (!verdicts)
        return PROOF_UNKNOWN;
    Verdict wanted = verdict_for(call, guard->revision);
    for (size_t i = verdicts->len; i-- > 0;) {
        const Verdict *verdict = &g_array_index(verdicts, Verdict, i);
        if (verdict->revision == wanted.revision &&
            memcmp(verdict->digest, wanted.digest, sizeof wanted.digest) == 0)
            return verdict->right ? PROOF_RIGHT : PROOF_WRONG;
    }
    return PROOF_UNKNOWN;
}

static void password_remember(Call *call, uint64_t revision, bool right) {
    Client *client = call->client;
    if (!client->proofs)
        client->proofs = g_array_new(FALSE, FALSE, sizeof(Verdict));
    if (client->proofs->len == VERDICTS_PER_CLIENT)
        g_array_remove_index(client->proofs, 0);
    Verdict verdict = verdict_for(call, revision);
    verdict.right = right;
    g_array_append_val(client->proofs, verdict);

    User *user = client->user;
    if (!right)
        user->guesses_forgiven_usec =
            MAX(user->guesses_forgiven_usec, bus_now_usec(call->bus)) + GUESS_INTERVAL_USEC;
}

static void hash_job_join(HashJob *job) {
    if (job->joinable)
        pthread_join(job->thread, NULL);
    job->joinable = false;
}

void hash_job_free(HashJob *job) {
    if (!job)
        return;
    hash_job_join(job);
    sd_event_source_disable_unref(job->done_source);
    if (job->done_fd >= 0)
        close(job->done_fd);
    g_free(job->setting);
    g_free(job->hash);
    g_free(job);
}

static void *hash_job_run(void *userdata) {
    HashJob *job = userdata;
    struct crypt_data data = {0};
    job->hash = g_strdup(crypt_rn(job->password, job->setting, &data, sizeof data));
    explicit_bzero(&data, sizeof data);
    eventfd_write(job->done_fd, 1);
    return NULL;
}

static int refuse_hashing(sd_bus_error *error, int cause) {
    return sd_bus_error_setf(error, API_ERROR_LIMIT_EXCEEDED,
                             "The daemon cannot hash the password: %s. Try again later.", g_strerror(cause));
}

static int on_hashed(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Call *call = userdata;
    HashJob *job = g_steal_pointer(&call->access.hash_job);
    hash_job_join(job);
    if (!job->hash)
        refuse_hashing(&call->access.refusal, ENOMEM);
    else if (job->revision)
        password_remember(call, job->revision, g_str_equal(job->hash, job->setting));
    else
        call->access.new_hash = g_steal_pointer(&job->hash);
    hash_job_free(job);
    gate_leave(&call->bus->hash_gate, &call->client->user->hashes);
    call_resume(call);
    return 0;
}

static int hash_job_start(Call *call, const char *password, const char *setting, uint64_t revision,
                          sd_bus_error *error) {
    Access *access = &call->access;
    access->ticket =
        (GateTicket){.user_inside = &call->client->user->hashes, .retry = call_resume, .userdata = call};
    access->waiting = true;
    if (!gate_enter(&call->bus->hash_gate, &access->ticket))
        return ACCESS_PENDING;

    HashJob *job = access->hash_job = g_new0(HashJob, 1);
    job->password = password;
    job->setting = g_strdup(setting);
    job->revision = revision;
    job->done_fd = eventfd(0, EFD_CLOEXEC);
    int r = job->done_fd < 0 ? -errno
                             : sd_event_add_io(call->bus->event, &job->done_source, job->done_fd, EPOLLIN,
                                               on_hashed, call);
    if (r >= 0)
        r = -pthread_create(&job->thread, NULL, hash_job_run, job);
    if (r < 0) {
        access->waiting = false;
        gate_leave(&call->bus->hash_gate, access->ticket.user_inside);
        return refuse_hashing(error, -r);
    }
    job->joinable = true;
    return ACCESS_PENDING;
}

int password_verify(Call *call, const Password *guard, sd_bus_error *error) {
    if (call->client->user->guesses_forgiven_usec >
        bus_now_usec(call->bus) + (GUESS_BURST - 1) * GUESS_INTERVAL_USEC)
        return sd_bus_error_set(error, API_ERROR_LIMIT_EXCEEDED,
                                "This user has given too many wrong passwords. Try again in a second.");
    return hash_job_start(call, call->options.password, guard->hash, guard->revision, error);
}

int password_hash(Call *call, const char *password, sd_bus_error *error) {
    char setting[CRYPT_GENSALT_OUTPUT_SIZE];
    if (!crypt_gensalt_rn("$y$", 0, NULL, 0, setting, sizeof setting))
        return refuse_hashing(error, errno);
    return hash_job_start(call, password, setting, 0, error);
}
