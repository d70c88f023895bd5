#include "daemon/rotation.h"

#include "common/clock.h"
#include "daemon/daemon.h"
#include "daemon/log.h"

void key_rotation_apply(const Membership *membership, Net *net) {
    NetKey key = daemon_net_key(&membership->key), accepted = daemon_net_key(&membership->accepted);
    net_set_keys(net, &key, membership->has_accepted ? &accepted : NULL);
}

/* It depends on no earlier step, so a host that was away or has restarted needs only the latest. */
static Membership membership_at(const Membership *now, const Rotation *rotation) {
    Membership next = *now;
    KeyPhase phase = rotation_phase(rotation);
    ClusterKey key;
    G_STATIC_ASSERT(sizeof key.bytes == sizeof rotation->key);
    memcpy(key.bytes, rotation->key, sizeof key.bytes);
    if (rotation->step != 0 && memcmp(&key, &now->key, sizeof key) != 0) {
        next.has_accepted = true;
        next.accepted = phase == KEY_PHASE_ACCEPT ? key : now->key;
        next.key = phase == KEY_PHASE_ACCEPT ? now->key : key;
        /* The key file is out of date now, and must not take over again should this host lose its data. */
        if (next.origin == KEY_SEED)
            next.origin = KEY_JOIN;
    }
    if (phase == KEY_PHASE_SETTLED) {
        next.has_accepted = false;
        next.accepted = (ClusterKey){0};
    }
    return next;
}

static bool has_same_keys(const Membership *a, const Membership *b) {
    return a->has_accepted == b->has_accepted && memcmp(&a->key, &b->key, sizeof a->key) == 0 &&
           memcmp(&a->accepted, &b->accepted, sizeof a->accepted) == 0;
}

static void *write_keys(void *userdata) {
    KeyRotation *rotation = userdata;
    rotation->result = membership_write(rotation->path, &rotation->next);
    g_atomic_int_set(&rotation->written, true);
    return NULL;
}

void key_rotation_wait(KeyRotation *rotation, StateDirectory *directory) {
    if (!rotation->thread)
        return;
    g_thread_join(g_steal_pointer(&rotation->thread));
    if (rotation->result >= 0) {
        directory->membership = rotation->next;
        return;
    }
    log_topic(LOG_ERR, "disk", "Cannot store the new cluster key in %s: %s. Trying again.", directory->path,
              g_strerror(-rotation->result));
    rotation->retry_usec = boottime_usec() + 5 * SEC;
}

void key_rotation_tend(KeyRotation *rotation, StateDirectory *directory, Driver *driver) {
    const Rotation *wanted = state_rotation(node_state(driver->node));
    if (rotation->thread && !g_atomic_int_get(&rotation->written))
        return;
    key_rotation_wait(rotation, directory);
    /* A replica that has not caught up may show a key that has long been dropped. */
    if ((wanted->step == rotation->step && (wanted->step != 0 || !directory->membership.has_accepted)) ||
        node_status(driver->node).state != NODE_ONLINE || boottime_usec() < rotation->retry_usec)
        return;

    rotation->next = membership_at(&directory->membership, wanted);
    if (has_same_keys(&rotation->next, &directory->membership)) {
        rotation->step = wanted->step;
        key_rotation_apply(&directory->membership, driver->net);
        node_set_key_step(driver->node, rotation->step);
        return;
    }
    rotation->path = directory->path;
    rotation->written = false;
    rotation->thread = g_thread_new("key", write_keys, rotation);
}
