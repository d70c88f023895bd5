#include "cli/unit/calendar.h"

#include <errno.h>
#include <glib.h>

#define WINDOW_GROWTH 64

int64_t calendar_latest(CalendarNext *next, void *userdata, int64_t now_sec) {
    int64_t found = INT64_MAX, base = now_sec;
    for (int64_t window = 1; found > now_sec && base > 0; window *= WINDOW_GROWTH) {
        base = MAX(now_sec - window, 0);
        found = next(userdata, base);
    }
    if (found > now_sec)
        return 0;

    /* No instant lies after `limit` and up to now. */
    for (int64_t limit = now_sec; found >= 0 && found < limit;) {
        int64_t following = next(userdata, found);
        if (following > limit)
            break;
        if (following < 0)
            return following;
        int64_t middle = following + (limit - following) / 2;
        found = next(userdata, middle);
        if (found > limit) {
            found = following;
            limit = middle;
        }
    }
    return found;
}

int64_t calendar_parse(const char *output) {
    g_autoptr(GRegex) pattern = g_regex_new("(?:Next elapse|\\(in UTC\\)): (?:never|\\w+ (\\S+ \\S+) UTC)$",
                                            G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, output, 0, &match))
        return -EBADMSG;
    int64_t earliest = INT64_MAX;
    do {
        g_autofree char *text = g_match_info_fetch(match, 1);
        if (!text || !*text)
            continue;
        g_autoptr(GDateTime) instant = g_date_time_new_from_iso8601(text, utc);
        if (!instant)
            return -EBADMSG;
        earliest = MIN(earliest, g_date_time_to_unix(instant));
    } while (g_match_info_next(match, NULL));
    return earliest;
}

/* libsystemd has no function for this, and only systemd's own reading of an expression will do. */
int64_t calendar_next(void *expressions, int64_t after_sec) {
    g_autofree char *base = g_strdup_printf("--base-time=@%" G_GINT64_FORMAT, after_sec);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "systemd-analyze", "calendar", base, "--", NULL);
    g_strv_builder_addv(builder, expressions);
    g_auto(GStrv) argv = g_strv_builder_end(builder);

    char *environment[] = {"LC_ALL=C", "SYSTEMD_COLORS=0", NULL};
    g_autofree char *output = NULL;
    int wait_status;
    if (!g_spawn_sync(NULL, argv, environment, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, NULL, &wait_status,
                      NULL) ||
        wait_status != 0)
        return -EIO;
    int64_t instant = calendar_parse(output);
    return instant >= 0 && instant <= after_sec ? -ERANGE : instant;
}
