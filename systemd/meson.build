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

host_units = {
  'coord-address@.service': unit_dir,
  'coord-notify.service': prefix / 'lib/systemd/user',
  'coord-reboot-finish.service': unit_dir,
  'coord-reboot.service': unit_dir,
  'coord-reboot.timer': unit_dir,
  'coord-sleep.service': unit_dir,
  'coord-wake.service': unit_dir,
}
foreach name, folder : host_units
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {'BINDIR': prefix / get_option('bindir'), 'LIBEXECDIR': helper_dir},
    install_dir: folder,
  )
endforeach

# These need no enabling. The two that start at boot are skipped unless the host has left something behind.
wanted_by = {
  'coord-reboot-finish.service': 'multi-user.target',
  'coord-sleep.service': 'sleep.target',
  'coord-wake.service': 'multi-user.target',
}
foreach name, target : wanted_by
  install_symlink(name, pointing_to: '..' / name, install_dir: unit_dir / target + '.wants')
endforeach

install_data('coord.sysusers', rename: 'coord.conf', install_dir: prefix / 'lib/sysusers.d')
install_data('coord.catalog', install_dir: prefix / 'lib/systemd/catalog')
