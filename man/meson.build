scdoc = find_program('scdoc')

# Every NAME.SECTION.scd is a page. After adding one, touch this file.
listing = run_command('find', meson.current_source_dir(), '-name', '*.scd', '-printf', '%f\n', check: true)
foreach source : listing.stdout().split()
  page = source.substring(0, -4)
  custom_target(
    input: source,
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach
