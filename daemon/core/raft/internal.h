/* What the parts of Raft share. */
#pragma once

#include "daemon/core/raft/raft.h"

void raft_send(Raft *raft, HostId to, Lane lane, Pb__Message message);
/* A higher term clears the vote. `leader` may be 0. */
void raft_become_follower(Raft *raft, uint64_t term, HostId leader);
/* How long a host may be silent before the other end gives up on it. */
uint64_t raft_patience_usec(const Raft *raft, HostId follower);
uint64_t raft_heartbeat_usec(const Raft *raft, HostId follower);

/* Schedules a candidacy after `delay_usec`, and a little later for each voter of better rank. */
void election_schedule(Raft *raft, uint64_t delay_usec);
void election_vote_stored(Raft *raft);
void election_campaign_now(Raft *raft);
void election_request(Raft *raft, HostId from, uint64_t term, const Pb__VoteRequest *request);
void election_reply(Raft *raft, HostId from, uint64_t term, const Pb__VoteReply *reply);
void election_tick(Raft *raft, uint64_t *wake_usec);
void election_flush(Raft *raft);

void follower_append(Raft *raft, const Pb__Append *append);
void follower_heartbeat(Raft *raft, const Pb__Heartbeat *heartbeat);
void follower_flush(Raft *raft);

void leader_begin(Raft *raft);
void leader_tick(Raft *raft, uint64_t *wake_usec);

void replication_ack(Raft *raft, HostId from, const Pb__Ack *ack);
void replication_flush(Raft *raft, uint64_t *wake_usec);
