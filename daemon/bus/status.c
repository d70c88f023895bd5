/* Cluster.Status */
#include "common/clock.h"
#include "daemon/bus/objects.h"

#define TROUBLE_SHOWN_USEC (30 * SEC)

const char *node_state_name(NodeState state) {
    static const char *const names[] = {[NODE_UNCONFIGURED] = "unconfigured",
                                        [NODE_JOINING] = "joining",
                                        [NODE_ONLINE] = "online",
                                        [NODE_NO_QUORUM] = "no-quorum"};
    return names[state];
}

const char *member_role_name(const Bus *bus, const Member *member) {
    if (member->profile.role == ROLE_WITNESS)
        return "witness";
    return node_peer(bus->node, member->id).voter ? "voter" : "observer";
}

AddressText member_address(const Member *member) {
    return member->profile.n_addresses ? address_format(&member->profile.addresses[0]) : (AddressText){0};
}

static void write_id(Writer *writer, const char *key, uint64_t id) {
    g_autofree char *text = id ? g_strdup_printf("%016" PRIx64, id) : NULL;
    writer_entry_text(writer, key, text);
}

static void write_member(Writer *writer, const Bus *bus, const NodeStatus *status, const Member *member) {
    NodePeer peer = node_peer(bus->node, member->id);
    bool local = member->id == status->host;
    writer_open(writer, 'a', "{sv}");
    write_id(writer, "id", member->id);
    writer_entry_text(writer, "name", member->profile.name);
    writer_entry_text(writer, "address", member_address(member).text);
    writer_entry(writer, "priority", "i", member->profile.priority);
    writer_entry_text(writer, "role", member_role_name(bus, member));
    writer_entry(writer, "voter", "b", peer.voter);
    writer_entry(writer, "online", "b", member->presence != PRESENCE_OFFLINE);
    writer_entry(writer, "drained", "b", member->drained);
    writer_entry(writer, "leaving", "b", member->leaving);
    writer_entry_text(writer, "version", member->profile.version);
    writer_entry(writer, "key-behind", "b", member->key_step < state_rotation(bus_state(bus))->step);
    if (peer.beacon_usec != 0)
        writer_entry(writer, "beacon-age-usec", "t", boottime_usec() - peer.beacon_usec);
    writer_entry(writer, "local", "b", local);
    writer_entry(writer, "linked", "b", peer.linked);
    writer_entry(writer, "relayed", "b", peer.relayed);
    if (local || peer.linked)
        writer_entry(writer, "lag", "t",
                     local ? 0 : status->applied_index - MIN(peer.applied_index, status->applied_index));
    if (!local && peer.linked)
        writer_entry(writer, "round-trip-usec", "t", peer.round_trip_usec);
    writer_close(writer);
}

static void open_list(Writer *writer, const char *key) {
    writer_open(writer, 'e', "sv");
    writer_text(writer, key);
    writer_open(writer, 'v', "aa{sv}");
    writer_open(writer, 'a', "a{sv}");
}

static void close_list(Writer *writer) {
    writer_close(writer);
    writer_close(writer);
    writer_close(writer);
}

static void write_network(Writer *writer, const Bus *bus) {
    static const char *const kinds[] = {
        [NET_TROUBLE_WRONG_KEY] = "wrong-key",     [NET_TROUBLE_REFUSED] = "refused",
        [NET_TROUBLE_UNREACHABLE] = "unreachable", [NET_TROUBLE_VERSION] = "version",
        [NET_TROUBLE_MALFORMED] = "malformed",
    };
    AdminNetwork network = admin_network(bus->admin);
    uint64_t now_usec = boottime_usec();
    writer_entry(writer, "election-timeout-usec", "t", network.election_timeout_usec);
    if (network.listening_usec != 0)
        writer_entry(writer, "beacon-age-usec", "t",
                     now_usec - MAX(network.listening_usec, network.report.beacon_usec));
    open_list(writer, "troubles");
    for (size_t i = 0; i < network.report.n_troubles; i++) {
        const NetTrouble *trouble = &network.report.troubles[i];
        if (now_usec - trouble->when_usec > TROUBLE_SHOWN_USEC)
            continue;
        writer_open(writer, 'a', "{sv}");
        writer_entry_text(writer, "kind", kinds[trouble->kind]);
        writer_entry_text(writer, "address", address_format(&trouble->address).text);
        writer_close(writer);
    }
    close_list(writer);
}

static void write_members(Writer *writer, const Bus *bus, const NodeStatus *status) {
    open_list(writer, "members");
    for (const Member *member = NULL; (member = state_member_after(bus_state(bus), member ? member->id : 0));)
        write_member(writer, bus, status, member);
    close_list(writer);
}

static void answer_status(Call *call, const Pb__Result *result) {
    const Bus *bus = call->bus;
    const State *state = bus_state(bus);
    NodeStatus status = node_status(bus->node);
    NodeLeader leader = leader_now(bus);

    Writer reply = writer_for_reply(call->message);
    writer_open(&reply, 'a', "{sv}");
    writer_entry_text(&reply, "state", node_state_name(status.state));
    writer_entry_text(&reply, "host", status.profile->name);
    write_id(&reply, "host-id", status.host);
    write_id(&reply, "cluster-id", status.cluster);
    writer_entry_text(&reply, "leader", leader.member ? leader.member->profile.name : "");
    writer_entry(&reply, "leader-token", "t", leader.token);
    writer_entry_text(&reply, "sequencer", host_name(bus, status.sequencer));
    writer_entry(&reply, "term", "t", status.term);
    writer_entry(&reply, "revision", "t", state_revision(state));
    writer_entry(&reply, "applied-index", "t", status.applied_index);
    writer_entry(&reply, "store-bytes", "t", state_size_bytes(state));
    writer_entry(&reply, "digest", "t", state_digest(state));
    writer_entry(&reply, "diverged", "b", status.diverged);
    writer_entry_text(&reply, "disk-trouble", status.disk_trouble);
    writer_entry_text(&reply, "foreign", address_format(&status.foreign).text);
    writer_entry_text(&reply, "incompatible", address_format(&status.incompatible).text);
    writer_entry_text(&reply, "version", COORD_VERSION);
    writer_entry(&reply, "is-leader", "b", leader.is_local && leader.deadline_usec > boottime_usec());
    writer_entry(&reply, "sync-usec", "t", status.sync_usec);
    writer_entry(&reply, "rotating", "b", rotation_phase(state_rotation(state)) != KEY_PHASE_SETTLED);
    write_network(&reply, bus);
    write_members(&reply, bus, &status);
    writer_close(&reply);
    call_send(call, &reply);
}

CALL_HANDLER(method_status) {
    call->options.stale = true;
    return call_read(call, answer_status);
}
