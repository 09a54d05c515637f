# A Meson project written for VMA. The test puts consumer/'s sources and the subproject beside it.
project('consumer', 'cpp')

vma = dependency('VulkanMemoryAllocator', version: '>=3.1', fallback: ['vma-rs', 'vma_allocator_dep'])
engine = static_library('engine', 'implementation.cpp', dependencies: vma)
executable('game', 'game.cpp', link_with: engine, dependencies: [vma, dependency('vulkan')])
