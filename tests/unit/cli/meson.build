foreach name : ['calendar', 'deadline', 'text', 'transaction']
  test('cli-' + name, executable('test-' + name, 'test-' + name + '.c', dependencies: [cli, cmocka]))
endforeach
