#include "daemon/seed.h"

#include <errno.h>
#include <string.h>

/* The file may be root's alone, so systemd hands it over as a credential. A missing one would fail the unit,
 * were it not for this fallback in SetCredential=. */
#define NO_CREDENTIAL "none"

int seed_read(const char *configuration_directory, ClusterKey *ret_key, char **ret_problem) {
    g_autofree char *path =
        g_build_filename(g_getenv("CREDENTIALS_DIRECTORY") ?: configuration_directory, "key", NULL);
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &text, NULL, &error)) {
        if (g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT))
            return 0;
        *ret_problem = g_strdup(error->message);
        return -EIO;
    }
    if (strcmp(text, NO_CREDENTIAL) == 0)
        return 0;

    const char *problem = cluster_key_parse(text, ret_key);
    if (!problem)
        return 1;
    *ret_problem =
        g_strdup_printf("%s/key: the key %s. Copy it again from \"coordctl key show\" on a member, "
                        "or remove the file",
                        configuration_directory, problem);
    return -EINVAL;
}

bool seed_is_spent(const ClusterKey *seed, const Membership *membership) {
    KeyFingerprint fingerprint = key_fingerprint(seed);
    for (size_t i = 0; i < G_N_ELEMENTS(membership->left); i++)
        if (strcmp(membership->left[i].text, fingerprint.text) == 0)
            return true;
    return false;
}
