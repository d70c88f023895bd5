install_data('coord.ufw', rename: 'coord', install_dir: get_option('sysconfdir') / 'ufw/applications.d')
install_data('coord.xml', install_dir: get_option('prefix') / 'lib/firewalld/services')
