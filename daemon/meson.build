subdir('core')
subdir('net')
subdir('store')
subdir('bus')
