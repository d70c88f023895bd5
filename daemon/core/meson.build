protoc = find_program('protoc-c')
core_messages = []
core_headers = []
foreach name : ['request']
  generated = custom_target(
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc, '--proto_path=' + meson.project_source_root(), '--c_out=@BUILD_ROOT@', meson.current_source_dir() / name + '.proto'],
  )
  core_messages += generated
  core_headers += generated[1]
endforeach

core_sources = files('address.c')
core_dependencies = [common, protobuf_c, xxhash]
libcore = static_library('core', core_sources, core_messages, dependencies: core_dependencies)
core = declare_dependency(link_with: libcore, sources: core_headers, dependencies: core_dependencies)
