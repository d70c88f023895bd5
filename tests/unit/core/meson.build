libstory = static_library('story', 'story.c', dependencies: [cmocka, world])
foreach name : ['bad-input', 'elections', 'leases', 'members', 'raft', 'requests', 'versions']
  test(
    'core-' + name,
    executable('test-' + name, 'test-' + name + '.c', link_with: libstory, dependencies: [cmocka, world]),
    timeout: 120,
  )
endforeach
