#include "common/cluster-key.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "coord1-"
#define CHECKSUM_DIGITS 8
#define TEXT_LENGTH (sizeof PREFIX - 1 + (size_t)2 * CLUSTER_KEY_BYTES + CHECKSUM_DIGITS)

G_STATIC_ASSERT(TEXT_LENGTH < sizeof(ClusterKeyText));

int cluster_key_generate(ClusterKey *ret_key) {
    return getentropy(ret_key->bytes, sizeof ret_key->bytes) < 0 ? -errno : 0;
}

ClusterKeyText cluster_key_format(const ClusterKey *key) {
    ClusterKeyText result = {PREFIX};
    char *end = result.text + strlen(PREFIX);
    for (size_t i = 0; i < CLUSTER_KEY_BYTES; i++)
        end += g_snprintf(end, 3, "%02x", key->bytes[i]);
    g_autofree char *checksum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, result.text, -1);
    g_strlcpy(end, checksum, CHECKSUM_DIGITS + 1);
    return result;
}

const char *cluster_key_parse(const char *text, ClusterKey *ret_key) {
    if (g_str_has_prefix(text, "\xff\xfe") || g_str_has_prefix(text, "\xfe\xff"))
        return "is in UTF-16; save it as UTF-8";
    if (g_str_has_prefix(text, "\xef\xbb\xbf"))
        text += 3;

    g_autoptr(GString) clean = g_string_new(NULL);
    for (; *text; text++)
        if (!g_ascii_isspace(*text) && *text != '"' && *text != '\'')
            g_string_append_c(clean, g_ascii_tolower(*text));
    if (clean->len == 0)
        return "is empty";
    if (!g_str_has_prefix(clean->str, PREFIX))
        return "does not start with \"" PREFIX "\"";
    if (clean->len < TEXT_LENGTH)
        return "is too short: part of it is missing";
    if (clean->len > TEXT_LENGTH)
        return "is too long: other text follows it";

    ClusterKey key;
    const char *digits = clean->str + strlen(PREFIX);
    for (size_t i = 0; i < CLUSTER_KEY_BYTES; i++)
        key.bytes[i] = g_ascii_xdigit_value(digits[2 * i]) * 16 + g_ascii_xdigit_value(digits[2 * i + 1]);
    if (strcmp(cluster_key_format(&key).text, clean->str) != 0)
        return "has a typing error: its checksum does not match";
    *ret_key = key;
    return NULL;
}
