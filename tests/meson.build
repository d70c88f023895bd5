cmocka = dependency('cmocka')

subdir('sim')
subdir('unit')
subdir('bench')

test('core-symbols', find_program('core-symbols.sh'), args: [libcore, libcommon])
