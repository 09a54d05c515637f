# Builds the static library with Cargo, as a subproject of a Meson project. See docs/building.md.

# Projects ask for a version of VMA, so this one answers with the version that it implements.
project('vma-rs', 'c', version: '3.4.0', license: 'MIT', meson_version: '>=0.60')

cc = meson.get_compiler('c')
cargo_arguments = []
if get_option('cargo_target') != ''
  cargo_arguments += ['--target', get_option('cargo_target')]
elif meson.is_cross_build() or host_machine.system() == 'windows' and cc.get_argument_syntax() != 'msvc'
  error('Set the option cargo_target to Rust\'s name for this platform, such as x86_64-pc-windows-gnu.')
endif

archive = custom_target(
  'vma_rs',
  output: cc.get_argument_syntax() == 'msvc' ? 'vma_rs.lib' : 'libvma_rs.a',
  command: [
    files('packaging/meson/run_cargo.py'),
    find_program('cargo'),
    '@OUTPUT@',
    cargo_arguments,
  ],
  # Cargo knows best what is stale.
  build_always_stale: true,
  build_by_default: true,
  console: true,
)

system_libraries = []
if host_machine.system() != 'windows'
  system_libraries += [dependency('threads'), cc.find_library('dl', required: false)]
endif

# The variable has the name that it has in VMA's wrap.
vma_allocator_dep = declare_dependency(
  include_directories: 'include',
  link_with: archive,
  dependencies: system_libraries,
)
foreach name : ['vma-rs', 'VulkanMemoryAllocator', 'vulkan-memory-allocator']
  meson.override_dependency(name, vma_allocator_dep)
endforeach
