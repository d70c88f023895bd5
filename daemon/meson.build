liblog = static_library('log', files('log.c'), dependencies: [common, libsystemd])
daemon_log = declare_dependency(link_with: liblog, dependencies: [common, libsystemd])

subdir('core')
subdir('net')
subdir('store')
subdir('bus')

setup_sources = files(
  'config-file.c',
  'config-values.c',
  'config.c',
  'membership.c',
  'seed.c',
  'state-directory.c',
)
setup_dependencies = [daemon_log, inih, net, store]
libsetup = static_library('setup', setup_sources, dependencies: setup_dependencies)
daemon_setup = declare_dependency(link_with: libsetup, dependencies: setup_dependencies)

coordd_sources = files(
  'admin.c',
  'daemon.c',
  'driver.c',
  'main.c',
  'status.c',
  'trial.c',
)
# The core uses these names for itself, and so do the network and the bus.
core_whole = custom_target(
  input: libcore,
  output: 'core-whole.o',
  command: [find_program('ld'), '-r', '--whole-archive', '@INPUT@', '-o', '@OUTPUT@'],
)
core_private = custom_target(
  input: core_whole,
  output: 'core-private.o',
  command: [find_program('objcopy'), '-Lhost_name', '-Llinks_flush', '-Llink_send', '-Llink_close', '@INPUT@', '@OUTPUT@'],
)
executable(
  'coordd',
  coordd_sources,
  core_private,
  dependencies: [bus_objects, daemon_setup],
  install: true,
  install_dir: get_option('sbindir'),
)
install_data('coord.conf', install_dir: get_option('sysconfdir') / 'coord')
