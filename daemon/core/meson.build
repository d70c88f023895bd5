protoc = find_program('protoc-c')
core_messages = []
core_headers = []
foreach name : ['request', 'stored', 'wire']
  generated = custom_target(
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc, '--proto_path=' + meson.project_source_root(), '--c_out=@BUILD_ROOT@', meson.current_source_dir() / name + '.proto'],
  )
  core_messages += generated
  core_headers += generated[1]
endforeach

core_sources = files(
  'address.c',
  'disk/catch-up.c',
  'disk/journal.c',
  'disk/rescue.c',
  'disk/snapshot.c',
  'lease/appoint.c',
  'lease/expiry.c',
  'lease/holds.c',
  'member/discovery.c',
  'member/founding.c',
  'member/identity.c',
  'member/links.c',
  'member/roster.c',
  'member/routes.c',
  'member/voters.c',
  'node.c',
  'profile.c',
  'raft/election.c',
  'raft/follower.c',
  'raft/leader.c',
  'raft/log.c',
  'raft/raft.c',
  'raft/replication.c',
  'replica.c',
  'request/forward.c',
  'request/pending.c',
  'request/reads.c',
  'request/sequencer.c',
  'state/call.c',
  'state/check.c',
  'state/counters.c',
  'state/holds.c',
  'state/image-read.c',
  'state/image-write.c',
  'state/keys.c',
  'state/members.c',
  'state/objects.c',
  'state/passwords.c',
  'state/queues.c',
  'state/rotation.c',
  'state/state.c',
  'status.c',
  'util.c',
  'watch/watch.c',
)
core_dependencies = [common, protobuf_c, xxhash]
libcore = static_library('core', core_sources, core_messages, dependencies: core_dependencies)
core = declare_dependency(link_with: libcore, sources: core_headers, dependencies: core_dependencies)
