libcommon = static_library('common', files('names.c'), include_directories: top, dependencies: glib)
common = declare_dependency(link_with: libcommon, include_directories: top, dependencies: glib)
