liblog = static_library('log', files('log.c'), dependencies: [common, libsystemd])
daemon_log = declare_dependency(link_with: liblog, dependencies: [common, libsystemd])

subdir('core')
subdir('net')
subdir('store')
subdir('bus')
