project(
  'coord',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=gnu17',
    'warning_level=2',
    'buildtype=debugoptimized',
    # A request is many small calls across files, which these let the compiler inline.
    'b_lto=true',
    'b_pie=true',
    'b_staticpic=false',
  ],
)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCOORD_VERSION="@0@"'.format(meson.project_version()),
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wvla',
  '-fno-plt',
  language: 'c',
)

top = include_directories('.')

glib = dependency('glib-2.0', version: '>= 2.74', include_type: 'system')
gnutls = dependency('gnutls')
inih = dependency('inih')
json_c = dependency('json-c', include_type: 'system')
libcrypt = dependency('libcrypt')
libnl = dependency('libnl-route-3.0', include_type: 'system')
libsystemd = dependency('libsystemd', version: '>= 252')
protobuf_c = dependency('libprotobuf-c')
sqlite = dependency('sqlite3')
threads = dependency('threads')
xxhash = dependency('libxxhash')

subdir('common')
subdir('daemon')
subdir('cli')
subdir('dbus')
subdir('polkit')
subdir('systemd')
subdir('man')
subdir('firewall')
if get_option('tests')
  subdir('tests')
endif
