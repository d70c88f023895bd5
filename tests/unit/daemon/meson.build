foreach name, needs : {'config': [], 'state-directory': store_fixture, 'text': []}
  program = executable('test-' + name, 'test-' + name + '.c', dependencies: [cmocka, daemon_setup, needs])
  test('daemon-' + name, program, timeout: 120)
endforeach
