libguard_deadline = static_library('guard-deadline', files('guard/deadline.c'), include_directories: top)
guard_deadline = declare_dependency(link_with: libguard_deadline, include_directories: top)
