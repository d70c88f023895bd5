store_fixture = declare_dependency(sources: files('fixture.c'), dependencies: [cmocka, store])
foreach name : ['damage', 'writing']
  test('store-' + name, executable('test-' + name, 'test-' + name + '.c', dependencies: store_fixture), timeout: 120)
endforeach
