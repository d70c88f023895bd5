install_data('org.coord.conf', install_dir: get_option('datadir') / 'dbus-1/system.d')

foreach name : ['Cluster', 'Counter', 'Election', 'Hold', 'Id', 'Keys', 'Leader', 'Lock', 'Watch']
  install_data('org.coord.@0@.xml'.format(name), install_dir: get_option('datadir') / 'dbus-1/interfaces')
endforeach
