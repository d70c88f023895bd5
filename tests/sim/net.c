#include "tests/sim/net.h"

#include "tests/sim/host.h"

#include <inttypes.h>

#define RETRANSMIT_USEC (200 * MSEC)
#define SYN_RETRY_USEC SEC
#define SYN_TRIES 2

/* One end of a link, and the frames on their way to it. */
typedef struct End End;
struct End {
    LinkId id;
    Host *host;
    End *other;
    bool open;   /* its node believes in it */
    bool dead;   /* its socket is gone, so a packet is answered with a reset */
    bool silent; /* nothing reaches it any more */
    GQueue lanes[2];
    uint64_t last_arrival_usec[2];
    uint64_t blocked_usec, resume_usec; /* since when a cut has held frames up; when they are sent again */
};

typedef struct Dial {
    Host *host;
    uint64_t life;
    Address address;
    unsigned n_tries;
} Dial;

struct Net {
    GPtrArray *ends; /* by ID - 1 */
    GPtrArray *dials;
    GPtrArray *beacons;                      /* of Input: all that were ever sent */
    uint64_t cut_usec[HOSTS_MAX][HOSTS_MAX]; /* since when, plus one; 0 if packets pass */
};

static void end_drop_frames(End *end) {
    inputs_clear(&end->lanes[LANE_URGENT]);
    inputs_clear(&end->lanes[LANE_BULK]);
}

static void end_free(void *end) {
    end_drop_frames(end);
    g_free(end);
}

Net *net_new(void) {
    Net *net = g_new0(Net, 1);
    net->ends = g_ptr_array_new_with_free_func(end_free);
    net->dials = g_ptr_array_new_with_free_func(g_free);
    net->beacons = g_ptr_array_new_with_free_func(g_free);
    return net;
}

void net_free(Net *net) {
    g_ptr_array_unref(net->ends);
    g_ptr_array_unref(net->dials);
    g_ptr_array_unref(net->beacons);
    g_free(net);
}

static bool is_cut(const Host *from, const Host *to) {
    return from->world->net->cut_usec[from->index][to->index] != 0;
}

uint64_t net_cut_for_usec(const Host *from, const Host *to) {
    return is_cut(from, to) ? from->world->now_usec + 1 - from->world->net->cut_usec[from->index][to->index]
                            : 0;
}

static uint64_t draw_delay(World *world) {
    return world->weather.delay_usec + random_below(world, world->weather.jitter_usec);
}

static End *find_open_end(const Host *host, LinkId link) {
    GPtrArray *ends = host->world->net->ends;
    End *end = link - 1 < ends->len ? ends->pdata[link - 1] : NULL;
    return end && end->host == host && end->open ? end : NULL;
}

static void deliver_frame(Host *host, const Input *input) {
    if (find_open_end(host, input->number))
        node_receive(host->node, input->number, input->bytes, input->size, host_clock(host));
}

static void deliver_down(Host *host, const Input *input) {
    End *end = find_open_end(host, input->number);
    if (!end)
        return;
    TRACE(host, "loses link %" PRIu64 " to h%u", end->id, end->other->host->index);
    end->open = false;
    end->dead = true;
    node_link_down(host->node, input->number, host_clock(host));
}

static void deliver_up(Host *host, const Input *input) {
    End *end = host->world->net->ends->pdata[input->number - 1];
    TRACE(host, "has link %" PRIu64 " to h%u", end->id, end->other->host->index);
    end->open = true;
    node_link_up(host->node, end->id, &input->address, end->id < end->other->id, host_clock(host));
}

static void transmit(End *to, Lane lane, Input *input);

/* Hands over the frames that have arrived at an end. */
static void pump(void *object, uint64_t unused) {
    End *end = object;
    Host *from = end->other->host, *to = end->host;
    World *world = to->world;
    if (end->silent || world->now_usec < end->resume_usec)
        return;
    /* A sender that hears no acknowledgements soon stops sending anything new. */
    if (is_cut(from, to) || net_cut_for_usec(to, from) > RETRANSMIT_USEC || !to->powered) {
        if (end->blocked_usec == 0)
            end->blocked_usec = world->now_usec;
        return;
    }
    bool arrived = false;
    for (Lane lane = LANE_URGENT; lane <= LANE_BULK; lane++)
        for (Input *input;
             (input = g_queue_peek_head(&end->lanes[lane])) && input->arrival_usec <= world->now_usec;) {
            g_queue_pop_head_link(&end->lanes[lane]);
            arrived = true;
            if (end->dead)
                g_free(input);
            else
                host_post(to, input);
        }
    if (arrived && end->dead && !end->other->dead)
        transmit(end->other, LANE_BULK, input_new(deliver_down, end->other->id, NULL, 0));
}

static void transmit(End *to, Lane lane, Input *input) {
    World *world = to->host->world;
    uint64_t arrival_usec = world->now_usec + draw_delay(world);
    if (world->weather.loss_permille > random_below(world, 1000))
        arrival_usec += random_scale(world, 2 * MSEC, RETRANSMIT_USEC);
    arrival_usec = MAX(arrival_usec, to->last_arrival_usec[LANE_URGENT]);
    if (lane == LANE_BULK)
        arrival_usec = MAX(arrival_usec, to->last_arrival_usec[LANE_BULK]) +
                       input->size * MSEC / to->host->bytes_per_msec;
    input->arrival_usec = to->last_arrival_usec[lane] = arrival_usec;
    g_queue_push_tail_link(&to->lanes[lane], &input->link);
    world_plan(world, arrival_usec - world->now_usec, pump, to, 0);
}

/* The longer a link was held up, the further its sender has backed off. */
static void resume_links(World *world) {
    for (size_t i = 0; i < world->net->ends->len; i++) {
        End *end = world->net->ends->pdata[i];
        if (end->blocked_usec == 0 || is_cut(end->other->host, end->host) || !end->host->powered)
            continue;
        uint64_t delay_usec = random_below(world, MIN(world->now_usec - end->blocked_usec, 2 * SEC) + MSEC);
        end->blocked_usec = 0;
        end->resume_usec = MAX(end->resume_usec, world->now_usec + delay_usec);
        world_plan(world, end->resume_usec - world->now_usec, pump, end, 0);
    }
}

/* Of the frames that an end has sent, the latest may never have left its process. */
static void end_close(End *end, unsigned lost_percent) {
    World *world = end->host->world;
    End *other = end->other;
    end->open = false;
    end->dead = true;
    while (other->lanes[LANE_BULK].tail && random_percent(world, lost_percent))
        g_free(g_queue_pop_tail_link(&other->lanes[LANE_BULK])->data);
    while (!other->lanes[LANE_BULK].tail && other->lanes[LANE_URGENT].tail &&
           random_percent(world, lost_percent))
        g_free(g_queue_pop_tail_link(&other->lanes[LANE_URGENT])->data);
    if (end->host->powered)
        transmit(other, LANE_BULK, input_new(deliver_down, other->id, NULL, 0));
}

static void on_send(void *userdata, LinkId link, Lane lane, const uint8_t *frame, size_t size) {
    Host *host = userdata;
    World *world = host->world;
    REQUIRE(world, size <= FRAME_MAX_BYTES, "h%u sends a frame of %zu bytes", host->index, size);
    End *end = find_open_end(host, link);
    if (!end)
        return;
    world_absorb(world, frame, size);
    transmit(end->other, lane, input_new(deliver_frame, end->other->id, frame, size));
}

static void on_close(void *userdata, LinkId link) {
    End *end = find_open_end(userdata, link);
    if (!end)
        return;
    TRACE(end->host, "closes link %" PRIu64 " to h%u", link, end->other->host->index);
    end_close(end, end->host->world->harmless ? 0 : 5);
}

static End *end_new(Host *host, const Address *remote) {
    GPtrArray *ends = host->world->net->ends;
    End *end = g_new(End, 1);
    *end = (End){.id = ends->len + 1, .host = host};
    g_ptr_array_add(ends, end);
    Input *input = input_new(deliver_up, end->id, NULL, 0);
    input->address = *remote;
    host_post(host, input);
    return end;
}

static void connect_hosts(Host *caller, Host *callee) {
    Address source = caller->address;
    source.port = random_between(caller->world, 32768, 60999);
    End *near = end_new(caller, &callee->address), *far = end_new(callee, &source);
    near->other = far;
    far->other = near;
}

static void try_dial(void *object, uint64_t unused) {
    Dial *dial = object;
    Host *caller = dial->host, *callee = NULL;
    World *world = caller->world;
    FOREACH_HOST (host, world)
        if (host->powered && address_compare(&host->address, &dial->address) == 0)
            callee = host;
    if (caller->life == dial->life) {
        bool answers = callee && !is_cut(caller, callee) && !is_cut(callee, caller) &&
                       world->now_usec >= callee->stalled_until_usec;
        if (answers && callee->node)
            connect_hosts(caller, callee);
        if (!answers && dial->n_tries++ < SYN_TRIES) {
            world_plan(world, SYN_RETRY_USEC, try_dial, dial, 0);
            return;
        }
    }
    g_ptr_array_remove_fast(world->net->dials, dial);
}

static void on_dial(void *userdata, const Address *address) {
    Host *host = userdata;
    World *world = host->world;
    for (size_t i = 0; i < world->net->dials->len; i++) {
        const Dial *dial = world->net->dials->pdata[i];
        if (dial->host == host && dial->life == host->life && address_compare(&dial->address, address) == 0)
            return;
    }
    Dial *dial = g_memdup2(&(Dial){host, host->life, *address}, sizeof *dial);
    g_ptr_array_add(world->net->dials, dial);
    world_plan(world, 4 * draw_delay(world), try_dial, dial, 0);
}

static void deliver_beacon(Host *host, const Input *input) {
    node_beacon(host->node, &input->address, input->bytes, input->size, host_clock(host));
}

static void beacon_arrives(void *object, uint64_t index) {
    Host *host = object;
    const Input *beacon = host->world->net->beacons->pdata[index];
    Input *copy = input_new(deliver_beacon, 0, beacon->bytes, beacon->size);
    copy->address = beacon->address;
    host_post(host, copy);
}

static void on_announce(void *userdata, const uint8_t *bytes, size_t size) {
    Host *host = userdata;
    World *world = host->world;
    REQUIRE(world, size <= BEACON_MAX_BYTES, "h%u announces %zu bytes", host->index, size);
    if (!world->weather.multicast)
        return;
    Input *beacon = input_new(deliver_beacon, 0, bytes, size);
    beacon->address = host->address;
    g_ptr_array_add(world->net->beacons, beacon);
    /* The sender hears itself, and a host with two interfaces hears everything twice. */
    FOREACH_HOST (to, world)
        for (unsigned n = 1 + random_percent(world, 10); n > 0; n--)
            if (!is_cut(host, to) && random_below(world, 1000) >= world->weather.beacon_loss_permille)
                world_plan(world, draw_delay(world), beacon_arrives, to, world->net->beacons->len - 1);
}

void net_replay_beacon(Host *to) {
    size_t n_beacons = to->world->net->beacons->len;
    if (n_beacons > 0)
        beacon_arrives(to, random_below(to->world, n_beacons));
}

void net_attach(Host *host) {
    node_set_net(host->node, &(NodeNet){host, on_dial, on_send, on_close, on_announce});
    resume_links(host->world);
}

void net_configure(Host *host) {
    World *world = host->world;
    Address peers[HOSTS_MAX];
    FOREACH_HOST (peer, world)
        peers[peer->index] = peer->address;
    node_set_addresses(host->node, &host->address, 1);
    if (!world->weather.multicast)
        node_set_peers(host->node, peers, world->n_hosts);
}

void net_daemon_ended(Host *host) {
    GPtrArray *ends = host->world->net->ends;
    for (size_t i = 0; i < ends->len; i++) {
        End *end = ends->pdata[i];
        if (end->host == host && !end->dead)
            end_close(end, host->halted ? 0 : 40);
    }
}

void net_set_cut(Host *from, Host *to, bool cut) {
    if (from == to || is_cut(from, to) == cut)
        return;
    TRACE(from, "%s h%u", cut ? "cannot reach" : "reaches", to->index);
    from->world->net->cut_usec[from->index][to->index] = cut ? from->world->now_usec + 1 : 0;
    if (!cut)
        resume_links(from->world);
}

void net_cut(Host *a, Host *b) {
    net_set_cut(a, b, true);
    net_set_cut(b, a, true);
}

void net_isolate(Host *host) {
    host->faulted = true;
    FOREACH_HOST (other, host->world)
        net_cut(host, other);
}

void net_heal(World *world) {
    TRACE(world->hosts, "and all others reach each other");
    memset(world->net->cut_usec, 0, sizeof world->net->cut_usec);
    resume_links(world);
}

void net_reset(Host *a, Host *b) {
    GPtrArray *ends = a->world->net->ends;
    for (size_t i = 0; i < ends->len; i++) {
        End *end = ends->pdata[i];
        if (end->dead ||
            !((end->host == a && end->other->host == b) || (end->host == b && end->other->host == a)))
            continue;
        end_drop_frames(end);
        end->dead = true;
        host_post(end->host, input_new(deliver_down, end->id, NULL, 0));
    }
}

static void deliver_addresses(Host *host, const Input *input) {
    net_configure(host);
}

void net_move(Host *host, const Address *address) {
    GPtrArray *ends = host->world->net->ends;
    TRACE(host, "moves to %s", address_format(address).text);
    host->address = *address;
    host->faulted = true;
    for (size_t i = 0; i < ends->len; i++) {
        End *end = ends->pdata[i];
        end->silent |= end->host == host || end->other->host == host;
    }
    FOREACH_HOST (other, host->world)
        if (other == host || !host->world->weather.multicast)
            host_post(other, input_new(deliver_addresses, 0, NULL, 0));
}

LinkId net_link(const Host *from, const Host *to) {
    GPtrArray *ends = to->world->net->ends;
    for (size_t i = ends->len; i > 0; i--) {
        const End *end = ends->pdata[i - 1];
        if (end->host == to && end->other->host == from && end->open)
            return end->id;
    }
    return 0;
}
