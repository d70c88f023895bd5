cmocka = dependency('cmocka')

subdir('unit')
subdir('sim')
subdir('bench')
