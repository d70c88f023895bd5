executable('coord-load', files('load.c', 'loop.c', 'probe.c'), dependencies: [common, libsystemd])
