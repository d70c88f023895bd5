libguard_deadline = static_library('guard-deadline', files('guard/deadline.c'), include_directories: top)
guard_deadline = declare_dependency(link_with: libguard_deadline, include_directories: top)

cli_sources = files(
  'absence.c',
  'address/spelling.c',
  'agent.c',
  'backup-file.c',
  'call.c',
  'event.c',
  'guard/cgroup.c',
  'guard/command.c',
  'guard/guard.c',
  'guard/hold-client.c',
  'guard/pair.c',
  'guard/partner.c',
  'guard/tree.c',
  'input.c',
  'link.c',
  'options.c',
  'output.c',
  'queries.c',
  'reboot/turn.c',
  'reboot/window.c',
  'record.c',
  'report.c',
  'table.c',
  'text.c',
  'transaction.c',
  'unit/calendar.c',
  'unit/candidate.c',
  'unit/fence.c',
  'unit/group.c',
  'unit/job.c',
  'unit/manager.c',
  'unit/services.c',
  'unit/tenure.c',
  'unit/tick.c',
  'unit/vet.c',
  'verbs.c',
  'verbs/admin.c',
  'verbs/complete.c',
  'verbs/counter.c',
  'verbs/delete.c',
  'verbs/doctor.c',
  'verbs/drain.c',
  'verbs/help.c',
  'verbs/holds.c',
  'verbs/key-read.c',
  'verbs/key-write.c',
  'verbs/lock.c',
  'verbs/metrics.c',
  'verbs/rescue.c',
  'verbs/once.c',
  'verbs/reboot.c',
  'verbs/run.c',
  'verbs/status.c',
  'verbs/txn.c',
  'verbs/unit-enable.c',
  'verbs/unit-guard.c',
  'verbs/unit-list.c',
  'verbs/wait.c',
  'verbs/watch.c',
)
cli_dependencies = [common, guard_deadline, json_c, libsystemd]
libcli = static_library('cli', cli_sources, dependencies: cli_dependencies)
cli = declare_dependency(link_with: libcli, dependencies: cli_dependencies)

coordctl = executable('coordctl', 'main.c', dependencies: cli, install: true)

helper_dir = get_option('prefix') / get_option('libexecdir') / 'coord'
executable(
  'coord-address',
  files('address/announce.c', 'address/keeper.c', 'address/kernel.c', 'address/main.c'),
  dependencies: [cli, libnl],
  install: true,
  install_dir: helper_dir,
)
install_data('coord-notify.sh', rename: 'coord-notify', install_dir: helper_dir, install_mode: 'rwxr-xr-x')

install_data(
  'completion/coordctl.bash',
  install_dir: get_option('datadir') / 'bash-completion/completions',
  rename: 'coordctl',
)
install_data(
  'completion/coordctl.zsh',
  install_dir: get_option('datadir') / 'zsh/vendor-completions',
  rename: '_coordctl',
)
