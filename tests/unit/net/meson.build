foreach name : ['beacon', 'chunk', 'interfaces', 'peer_name']
  test('net-' + name, executable('test-' + name, 'test-' + name + '.c', dependencies: [net, cmocka]))
endforeach

# hosts.c takes the place of the node and the log.
foreach name : ['links', 'discovery']
  test('net-' + name, executable('test-' + name, 'test-' + name + '.c', 'hosts.c', dependencies: [net, cmocka]))
endforeach
