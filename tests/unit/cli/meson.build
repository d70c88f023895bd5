foreach name : ['calendar', 'deadline', 'reboot', 'text', 'transaction']
  test('cli-' + name, executable('test-' + name, 'test-' + name + '.c', dependencies: [cli, cmocka]))
endforeach
