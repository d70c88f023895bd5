foreach name : ['gate', 'ledger', 'names', 'options']
  test('bus-' + name, executable('test-' + name, 'test-' + name + '.c', dependencies: [bus_objects, cmocka]))
endforeach
