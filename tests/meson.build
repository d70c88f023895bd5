cmocka = dependency('cmocka')

subdir('unit')
subdir('sim')
subdir('bench')

test('core-symbols', find_program('core-symbols.sh'), args: [libcore, libcommon])
