common_sources = files(
  'cluster-key.c',
  'names.c',
  'timespan.c',
)
libcommon = static_library('common', common_sources, include_directories: top, dependencies: glib)
common = declare_dependency(link_with: libcommon, include_directories: top, dependencies: glib)
