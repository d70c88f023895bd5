install_data('org.coord.policy', install_dir: get_option('datadir') / 'polkit-1/actions')
install_data('60-coord.rules', install_dir: get_option('datadir') / 'polkit-1/rules.d')
