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
  'rotation.c',
  'status.c',
  'trial.c',
)
executable(
  'coordd',
  coordd_sources,
  dependencies: [bus_objects, daemon_setup],
  install: true,
  install_dir: get_option('sbindir'),
)
install_data('coord.conf', install_dir: get_option('sysconfdir') / 'coord')
