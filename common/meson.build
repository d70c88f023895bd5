common_sources = files(
  'api.c',
  'cluster-key.c',
  'names.c',
  'timespan.c',
)
libcommon = static_library('common', common_sources, include_directories: top, dependencies: [glib, libsystemd])
common = declare_dependency(link_with: libcommon, include_directories: top, dependencies: [glib, libsystemd])
