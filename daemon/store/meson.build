store_sources = files(
  'block.c',
  'file.c',
  'folder.c',
  'load.c',
  'records.c',
  'slots.c',
  'snapshot.c',
  'store.c',
  'threads.c',
)
store_dependencies = [core, libsystemd, sqlite, threads, xxhash]
libstore = static_library('store', store_sources, dependencies: store_dependencies)
store = declare_dependency(link_with: libstore, dependencies: store_dependencies)
