#include "daemon/membership.h"

#include "daemon/store/slots.h"

#include <string.h>

#define MAGIC "coordkey"

static const char *const origins[] = {[KEY_INIT] = "init", [KEY_JOIN] = "join", [KEY_SEED] = "seed"};

KeyFingerprint key_fingerprint(const ClusterKey *key) {
    KeyFingerprint fingerprint;
    g_autofree char *digest =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, key->bytes, sizeof key->bytes, "fingerprint", -1);
    g_strlcpy(fingerprint.text, digest, sizeof fingerprint.text);
    return fingerprint;
}

bool membership_is_founder(const Membership *membership) {
    return membership->origin == KEY_INIT && !membership->lost_data;
}

void membership_add_peers(Membership *membership, char *const *peers) {
    for (; peers && *peers; peers++) {
        size_t n_moved = 0;
        while (n_moved < MEMBERSHIP_PEERS_MAX - 1 && strcmp(membership->peers[n_moved], *peers) != 0)
            n_moved++;
        memmove(membership->peers + 1, membership->peers, n_moved * sizeof *membership->peers);
        g_strlcpy(membership->peers[0], *peers, sizeof *membership->peers);
    }
}

static bool parse_line(char *line, Membership *membership, size_t *n_left) {
    char *value = strchr(line, ' ');
    if (!value)
        return false;
    *value++ = '\0';

    for (KeyOrigin origin = KEY_INIT; origin < G_N_ELEMENTS(origins); origin++)
        if (strcmp(line, origins[origin]) == 0) {
            membership->origin = origin;
            return !cluster_key_parse(value, &membership->key);
        }
    if (strcmp(line, "accept") == 0) {
        membership->has_accepted = true;
        return !cluster_key_parse(value, &membership->accepted);
    }
    if (strcmp(line, "peer") == 0)
        membership_add_peers(membership, (char *[]){value, NULL});
    else if (strcmp(line, "left") == 0 && *n_left < G_N_ELEMENTS(membership->left))
        g_strlcpy(membership->left[(*n_left)++].text, value, sizeof(KeyFingerprint));
    else if (strcmp(line, "lost") == 0)
        membership->lost_data = true;
    else
        return false;
    return true;
}

int membership_read(const char *state_directory, bool repair, Membership *ret_membership) {
    g_autoptr(Slots) slots = NULL;
    int r = slots_open(state_directory, MEMBERSHIP_FILE, MAGIC, &slots);
    if (r >= 0 && repair)
        r = slots_settle(slots);
    if (r < 0)
        return r;

    size_t size, n_left = 0;
    const char *payload = g_bytes_get_data(slots->value.payload, &size);
    g_autofree char *text = g_strndup(payload ?: "", size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    Membership membership = {0};
    for (char **line = lines; *line; line++)
        if (**line && !parse_line(*line, &membership, &n_left))
            return FILE_TOO_NEW; /* its checksum was right */
    *ret_membership = membership;
    return 0;
}

static GBytes *pack(const Membership *membership) {
    GString *text = g_string_new(NULL);
    if (membership->origin != KEY_NONE)
        g_string_append_printf(text, "%s %s\n", origins[membership->origin],
                               cluster_key_format(&membership->key).text);
    if (membership->has_accepted)
        g_string_append_printf(text, "accept %s\n", cluster_key_format(&membership->accepted).text);
    if (membership->lost_data)
        g_string_append(text, "lost data\n");
    for (size_t i = MEMBERSHIP_PEERS_MAX; i-- > 0;)
        if (*membership->peers[i])
            g_string_append_printf(text, "peer %s\n", membership->peers[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(membership->left); i++)
        if (*membership->left[i].text)
            g_string_append_printf(text, "left %s\n", membership->left[i].text);
    return g_string_free_to_bytes(text);
}

int membership_write(const char *state_directory, const Membership *membership) {
    g_autoptr(GBytes) payload = pack(membership);
    g_autoptr(Slots) slots = NULL;
    int r = slots_open(state_directory, MEMBERSHIP_FILE, MAGIC, &slots);
    if (r == -ENOENT || r == FILE_DAMAGED)
        return slots_create(state_directory, MEMBERSHIP_FILE, MAGIC, payload);
    return r < 0 ? r : slots_write(slots, payload);
}
