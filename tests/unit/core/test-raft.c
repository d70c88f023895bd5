/* Mistakes that Raft implementations are known to make. One host's Raft is fed scripted messages, and its
 * disk completes only when the story says so. */
#include "daemon/core/raft/raft.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define TIMEOUT_USEC (100 * MSEC)
#define NEW(type, name, ...)                                                                                 \
    (&(type){.base = PROTOBUF_C_MESSAGE_INIT(&pb__##name##__descriptor), __VA_ARGS__})
#define ENTRY(entry_term) NEW(Pb__Entry, entry, .term = (entry_term))
#define VOTERS_ENTRY(entry_term, ...)                                                                        \
    NEW(Pb__Entry, entry, .term = (entry_term), .voters = (HostId[]){__VA_ARGS__},                           \
        .n_voters = G_N_ELEMENTS(((HostId[]){__VA_ARGS__})))
#define ENTRIES(...)                                                                                         \
    .entries = (Pb__Entry *[]){__VA_ARGS__}, .n_entries = G_N_ELEMENTS(((Pb__Entry *[]){__VA_ARGS__}))

#define HEAR_APPEND(from, term, ...)                                                                         \
    hear(from, term, MESSAGE(append, APPEND, NEW(Pb__Append, append, __VA_ARGS__)))
#define HEAR_HEARTBEAT(from, term, ...)                                                                      \
    hear(from, term, MESSAGE(heartbeat, HEARTBEAT, NEW(Pb__Heartbeat, heartbeat, __VA_ARGS__)))
#define HEAR_ACK(from, term, ...) hear(from, term, MESSAGE(ack, ACK, NEW(Pb__Ack, ack, __VA_ARGS__)))
#define HEAR_REQUEST(from, term, ...)                                                                        \
    hear(from, term, MESSAGE(vote_request, VOTE_REQUEST, NEW(Pb__VoteRequest, vote_request, __VA_ARGS__)))
#define HEAR_REPLY(from, term, ...)                                                                          \
    hear(from, term, MESSAGE(vote_reply, VOTE_REPLY, NEW(Pb__VoteReply, vote_reply, __VA_ARGS__)))
#define SENT(to, BODY) sent[to][PB__MESSAGE__BODY_##BODY]

/* A is the host under test, and ranks last. */
enum {
    A = 1,
    B,
    C,
    D,
    E
};

static Raft raft;
/* The last message of each kind to each host, since the last step of the story. */
static Pb__Message *sent[E + 1][PB__MESSAGE__BODY_TIMEOUT_NOW + 1];

static void forget_sent(void) {
    for (size_t to = 0; to < G_N_ELEMENTS(sent); to++)
        for (size_t body = 0; body < G_N_ELEMENTS(sent[0]); body++) {
            message_free(&sent[to][body]);
            sent[to][body] = NULL;
        }
}

static void on_send(void *userdata, HostId to, Lane lane, Pb__Message *message) {
    g_autoptr(GBytes) frame = message_pack(message);
    message_free(&sent[to][message->body_case]);
    sent[to][message->body_case] =
        pb__message__unpack(NULL, bytes_borrow(frame).len, bytes_borrow(frame).data);
}

static bool on_outranks(void *userdata, HostId a, HostId b) {
    return a > b;
}

static void work(void) {
    uint64_t wake_usec = NEVER;
    raft_tick(&raft, &wake_usec);
    raft.applied = raft.commit;
    if (raft.vote_changed)
        raft_vote_storing(&raft);
    raft_flush(&raft, &wake_usec);
}

static void hear(HostId from, uint64_t term, Pb__Message message) {
    forget_sent();
    message.term = term;
    raft_receive(&raft, from, &message);
    work();
}

static void pass(uint64_t usec) {
    forget_sent();
    raft.now_usec += usec;
    work();
}

static void store_vote(void) {
    forget_sent();
    while (raft.votes_storing > 0)
        raft_vote_stored(&raft);
    work();
}

static uint64_t begin_record(void) {
    uint64_t number = 0;
    g_bytes_unref(log_make_record(&raft.log, raft.commit, &number));
    return number;
}

static void finish_record(uint64_t number) {
    forget_sent();
    log_record_stored(&raft.log, number);
    work();
}

static void store_all(void) {
    store_vote();
    finish_record(begin_record());
}

/* In term 1, with one committed entry that names the voters. */
static void given_voters(HostId first, HostId last) {
    Voters voters = {0};
    for (HostId host = first; host <= last; host++)
        voters.ids[voters.n++] = host;
    if (raft.progress)
        raft_done(&raft);
    raft_init(&raft, &(RaftIo){NULL, on_send, on_outranks}, TIMEOUT_USEC, MIB, 1);
    raft.self = A;
    raft.now_usec = SEC;
    g_autoptr(GBytes) command = g_bytes_new_static("found", 5);
    raft_bootstrap(&raft, command, &voters);
    work();
    store_all();
}

static void time_out(void) {
    pass(10 * TIMEOUT_USEC);
    if (!SENT(B, VOTE_REQUEST))
        pass(TIMEOUT_USEC);
}

/* By the votes of B and C. Its first entry is on its own disk only. */
static void win_election(void) {
    uint64_t term = raft.term + 1;
    time_out();
    HEAR_REPLY(B, term, .pre = true, .granted = true);
    HEAR_REPLY(C, term, .pre = true, .granted = true);
    store_vote();
    HEAR_REPLY(B, term, .granted = true);
    HEAR_REPLY(C, term, .granted = true);
    assert_int_equal(raft.role, RAFT_LEADER);
    store_all();
}

static void has_stored(HostId host, uint64_t index) {
    HEAR_ACK(host, raft.term, .match = index, .stored = index);
}

static uint64_t propose(void) {
    uint64_t index = raft_propose(&raft, g_bytes_new_static("x", 1));
    store_all();
    return index;
}

static void mistake_1_granting_a_vote_before_it_is_stored(void **state) {
    given_voters(A, C);

    HEAR_REQUEST(B, 2, .last_index = 1, .last_term = 1);
    assert_null(SENT(B, VOTE_REPLY));
    HEAR_REQUEST(C, 2, .last_index = 1, .last_term = 1);
    assert_null(SENT(C, VOTE_REPLY));
    store_vote();
    assert_true(SENT(B, VOTE_REPLY)->vote_reply->granted);
    HEAR_REQUEST(C, 2, .last_index = 1, .last_term = 1);
    assert_false(SENT(C, VOTE_REPLY)->vote_reply->granted);
}

static void mistake_1_not_storing_a_vote_in_a_term_that_is_known(void **state) {
    given_voters(A, C);
    HEAR_REQUEST(C, 2, .last_index = 0);
    store_vote();

    HEAR_REQUEST(B, 2, .last_index = 1, .last_term = 1);
    assert_null(SENT(B, VOTE_REPLY));
    store_vote();
    assert_true(SENT(B, VOTE_REPLY)->vote_reply->granted);
}

static void mistake_1_reporting_a_truncated_write_as_stored(void **state) {
    given_voters(A, C);
    HEAR_APPEND(B, 2, .previous_index = 1, .previous_term = 1, ENTRIES(ENTRY(2)));
    store_all();
    HEAR_APPEND(B, 2, .previous_index = 2, .previous_term = 2, ENTRIES(ENTRY(2)));
    uint64_t old_record = begin_record();
    HEAR_APPEND(C, 3, .previous_index = 1, .previous_term = 1, ENTRIES(ENTRY(3), ENTRY(3)));
    store_vote();
    uint64_t new_record = begin_record();

    finish_record(old_record);
    HEAR_HEARTBEAT(C, 3, .round = 1);
    assert_int_equal(SENT(C, ACK)->ack->stored, 1);
    finish_record(new_record);
    assert_int_equal(SENT(C, ACK)->ack->stored, 3);
}

static void mistake_2_acting_before_an_entry_of_its_own_term_commits(void **state) {
    given_voters(A, C);
    HEAR_APPEND(B, 2, .previous_index = 1, .previous_term = 1, ENTRIES(ENTRY(2)));
    store_all();
    win_election();

    /* A majority has entry 2, but it is of an earlier term. */
    has_stored(B, 2);
    assert_int_equal(raft.commit, 1);
    assert_false(raft_is_serving(&raft));
    assert_int_equal(raft_change_voter(&raft, D, true), 0);
    has_stored(B, 3);
    assert_true(raft_is_serving(&raft));
    assert_int_equal(raft_change_voter(&raft, D, true), 4);
    assert_int_equal(raft_change_voter(&raft, E, true), 0);
}

static void mistake_3_keeping_voters_that_the_log_does_not_name(void **state) {
    given_voters(A, C);

    HEAR_APPEND(B, 2, .previous_index = 1, .previous_term = 1,
                ENTRIES(VOTERS_ENTRY(2, A, B, C, D), ENTRY(2), VOTERS_ENTRY(2, A, B, C, D, E), ENTRY(2)));
    for (uint64_t index = 1; index <= 5; index++)
        assert_int_equal(log_voters(&raft.log, index)->n, 3 + index / 2);
    HEAR_APPEND(C, 3, .previous_index = 3, .previous_term = 2, ENTRIES(ENTRY(3)));
    assert_int_equal(raft_voters(&raft)->n, 4);
    HEAR_APPEND(D, 4, .previous_index = 1, .previous_term = 1, ENTRIES(ENTRY(4)));
    assert_int_equal(raft_voters(&raft)->n, 3);
}

static void mistake_3_committing_a_change_with_the_old_majority(void **state) {
    given_voters(A, C);
    win_election();
    has_stored(B, 2);
    uint64_t index = raft_change_voter(&raft, D, true);
    store_all();

    has_stored(B, index);
    assert_int_equal(raft.commit, index - 1);
    has_stored(D, index);
    assert_int_equal(raft.commit, index);
}

static void mistake_4_not_voting_as_an_observer(void **state) {
    given_voters(B, C);

    HEAR_REQUEST(B, 2, .pre = true, .last_index = 2, .last_term = 1);
    assert_true(SENT(B, VOTE_REPLY)->vote_reply->granted);
    HEAR_REQUEST(B, 2, .last_index = 2, .last_term = 1);
    store_vote();
    assert_true(SENT(B, VOTE_REPLY)->vote_reply->granted);
}

static void mistake_4_not_campaigning_while_a_demotion_is_uncommitted(void **state) {
    given_voters(A, C);
    HEAR_APPEND(C, 2, .previous_index = 1, .previous_term = 1, ENTRIES(VOTERS_ENTRY(2, B, C)));
    store_all();

    time_out();
    assert_non_null(SENT(B, VOTE_REQUEST));
    /* Its own vote no longer counts. */
    HEAR_REPLY(B, 3, .pre = true, .granted = true);
    assert_int_equal(raft.role, RAFT_PRE_CANDIDATE);
    HEAR_HEARTBEAT(C, 2, .commit = 2);
    time_out();
    assert_null(SENT(B, VOTE_REQUEST));
}

static void mistake_5_refusing_a_pre_vote_without_the_real_term(void **state) {
    given_voters(A, C);
    HEAR_REQUEST(C, 7, .last_index = 0);
    store_vote();

    HEAR_REQUEST(B, 2, .pre = true, .last_index = 9, .last_term = 1);
    assert_false(SENT(B, VOTE_REPLY)->vote_reply->granted);
    assert_int_equal(SENT(B, VOTE_REPLY)->term, 7);
    time_out();
    HEAR_REPLY(B, 12, .pre = true);
    assert_int_equal(raft.term, 12);
}

static void mistake_5_retrying_without_a_pre_vote(void **state) {
    given_voters(A, C);
    time_out();
    HEAR_REPLY(B, 2, .pre = true, .granted = true);
    store_vote();
    assert_false(SENT(B, VOTE_REQUEST)->vote_request->pre);

    for (unsigned i = 0; i < 5; i++) {
        time_out();
        assert_int_equal(raft.term, 2);
        assert_true(SENT(B, VOTE_REQUEST)->vote_request->pre);
    }
}

static void mistake_5_counting_a_late_reply(void **state) {
    given_voters(A, E);
    for (uint64_t term = 2; term <= 3; term++) {
        time_out();
        HEAR_REPLY(B, term, .pre = true, .granted = true);
        HEAR_REPLY(C, term, .pre = true, .granted = true);
        store_vote();
    }

    HEAR_REPLY(B, 3, .granted = true);
    HEAR_REPLY(B, 3, .granted = true);
    HEAR_REPLY(C, 2, .granted = true);
    HEAR_REPLY(D, 3, .pre = true, .granted = true);
    assert_int_equal(raft.role, RAFT_CANDIDATE);
    HEAR_REPLY(E, 3, .granted = true);
    assert_int_equal(raft.role, RAFT_LEADER);
}

static void mistake_6_transferring_to_a_host_that_is_behind(void **state) {
    given_voters(A, C);
    win_election();
    has_stored(B, 2);
    uint64_t index = propose();

    raft_transfer(&raft, B);
    pass(MSEC);
    assert_null(SENT(B, TIMEOUT_NOW));
    assert_int_equal(raft_propose(&raft, g_bytes_new_static("x", 1)), 0);
    has_stored(B, index);
    assert_non_null(SENT(B, TIMEOUT_NOW));
}

static void mistake_7_letting_the_commit_index_fall(void **state) {
    given_voters(A, C);
    HEAR_APPEND(B, 2, .previous_index = 1, .previous_term = 1, ENTRIES(ENTRY(2), ENTRY(2)), .commit = 3);
    store_all();

    HEAR_APPEND(B, 2, .previous_index = 1, .previous_term = 1, ENTRIES(ENTRY(2)), .commit = 1);
    HEAR_HEARTBEAT(C, 3, .commit = 2);
    assert_int_equal(raft.commit, 3);
    assert_int_equal(raft.log.last_index, 3);
}

static void mistake_7_committing_entries_that_are_not_known_to_match(void **state) {
    given_voters(A, C);
    HEAR_APPEND(B, 2, .previous_index = 1, .previous_term = 1, ENTRIES(ENTRY(2)));

    HEAR_HEARTBEAT(C, 3, .commit = 2);
    assert_int_equal(raft.commit, 1);
}

static void mistake_7_believing_stale_and_repeated_acknowledgements(void **state) {
    given_voters(A, E);
    win_election();
    has_stored(B, 2);
    has_stored(C, 2);
    uint64_t index = propose();

    has_stored(B, index);
    has_stored(B, index);
    HEAR_ACK(C, raft.term - 1, .match = index, .stored = index);
    HEAR_ACK(D, raft.term, .match = index, .stored = index - 1);
    assert_int_equal(raft.commit, index - 1);
    has_stored(B, index - 1);
    HEAR_ACK(B, raft.term, .rejected = true, .rejected_index = index - 1);
    assert_int_equal(raft_progress(&raft, B)->next, index + 1);
    has_stored(C, index);
    assert_int_equal(raft.commit, index);
}

/* C is dead for good. B ranks higher and promises to stand, but never gets anywhere. */
static void mistake_8_waiting_for_a_better_candidate_for_good(void **state) {
    given_voters(A, C);

    for (unsigned i = 0; raft.role != RAFT_CANDIDATE; i++) {
        assert_true(i < 200);
        pass(TIMEOUT_USEC / 10);
        bool insists = SENT(B, VOTE_REQUEST) && SENT(B, VOTE_REQUEST)->vote_request->insist;
        if (SENT(B, VOTE_REQUEST))
            HEAR_REPLY(B, 1 + insists, .pre = true, .granted = insists, .outranked = !insists);
    }
}

/* C is dead for good, and A is ahead in terms but not in its log. It must depose B, or it could never follow.
 */
static void mistake_8_ignoring_a_leader_of_an_earlier_term(void **state) {
    given_voters(A, C);
    HEAR_REQUEST(C, 7, .last_index = 0);
    store_vote();

    HEAR_HEARTBEAT(B, 2, .round = 1);
    assert_non_null(SENT(B, ACK));
    assert_int_equal(SENT(B, ACK)->term, 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistake_1_granting_a_vote_before_it_is_stored),
        cmocka_unit_test(mistake_1_not_storing_a_vote_in_a_term_that_is_known),
        cmocka_unit_test(mistake_1_reporting_a_truncated_write_as_stored),
        cmocka_unit_test(mistake_2_acting_before_an_entry_of_its_own_term_commits),
        cmocka_unit_test(mistake_3_keeping_voters_that_the_log_does_not_name),
        cmocka_unit_test(mistake_3_committing_a_change_with_the_old_majority),
        cmocka_unit_test(mistake_4_not_voting_as_an_observer),
        cmocka_unit_test(mistake_4_not_campaigning_while_a_demotion_is_uncommitted),
        cmocka_unit_test(mistake_5_refusing_a_pre_vote_without_the_real_term),
        cmocka_unit_test(mistake_5_retrying_without_a_pre_vote),
        cmocka_unit_test(mistake_5_counting_a_late_reply),
        cmocka_unit_test(mistake_6_transferring_to_a_host_that_is_behind),
        cmocka_unit_test(mistake_7_letting_the_commit_index_fall),
        cmocka_unit_test(mistake_7_committing_entries_that_are_not_known_to_match),
        cmocka_unit_test(mistake_7_believing_stale_and_repeated_acknowledgements),
        cmocka_unit_test(mistake_8_waiting_for_a_better_candidate_for_good),
        cmocka_unit_test(mistake_8_ignoring_a_leader_of_an_earlier_term),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
