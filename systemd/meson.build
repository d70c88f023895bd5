systemd = dependency('systemd')
prefix = get_option('prefix')
# Under another prefix, systemd looks in lib/ whatever the distribution's own folder is.
unit_dir = prefix == '/usr' ? systemd.get_variable('systemdsystemunitdir') : prefix / 'lib/systemd/system'

daemon_units = {
  'coord.service': {'DESCRIPTION': '', 'ARGUMENTS': '', 'FOLDER': 'coord'},
  'coord@.service': {'DESCRIPTION': ' (%i)', 'ARGUMENTS': ' --instance=%i', 'FOLDER': 'coord-%i'},
}
foreach name, values : daemon_units
  configure_file(
    input: 'coord.service.in',
    output: name,
    configuration: values + {'SBINDIR': prefix / get_option('sbindir')},
    install_dir: unit_dir,
  )
endforeach

foreach name : ['coord-guard@.service', 'coord-tick@.service']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {'BINDIR': prefix / get_option('bindir')},
    install_dir: unit_dir,
  )
endforeach
install_data('coord-candidate@.target', 'coord-leader.service', 'coord-leader.target', install_dir: unit_dir)
install_symlink(
  'coord-guard@coord-leader.service',
  pointing_to: '../coord-guard@.service',
  install_dir: unit_dir / 'coord.service.wants',
)

install_data('coord.sysusers', rename: 'coord.conf', install_dir: prefix / 'lib/sysusers.d')
install_data('coord.catalog', install_dir: prefix / 'lib/systemd/catalog')
