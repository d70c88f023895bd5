libworld = static_library(
  'world',
  files(
    'call.c',
    'disk.c',
    'ledger.c',
    'host.c',
    'model.c',
    'net.c',
    'owner.c',
    'predict.c',
    'replica.c',
    'watcher.c',
    'world.c',
  ),
  dependencies: [core, guard_deadline],
)
world = declare_dependency(link_with: libworld, dependencies: [core, guard_deadline])

coord_sim = executable('coord-sim', files('faults.c', 'main.c', 'scenario.c', 'workload.c'), dependencies: world)
test('sim', coord_sim, args: ['--first', '1', '--seeds', '700'], suite: 'sim', timeout: 600)
