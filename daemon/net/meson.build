net_sources = files(
  'beacon.c',
  'chunk.c',
  'endpoint.c',
  'interfaces.c',
  'keyring.c',
  'link.c',
  'links.c',
  'multicast.c',
  'net.c',
  'netlink.c',
  'peer_name.c',
  'peers.c',
  'tls.c',
  'trouble.c',
)
net_dependencies = [core, daemon_log, gnutls, libnl, libsystemd, threads]
libnet = static_library('net', net_sources, dependencies: net_dependencies)
net = declare_dependency(link_with: libnet, dependencies: net_dependencies)
