//! Tells from heaps and memory types how the host reaches a GPU's memory. Vulkan has no query for it.

use ash::vk;

/// The most of a GPU's memory that the host can map without resizable BAR.
const FIXED_BAR_SIZE: u64 = 256 << 20;

#[derive(Debug, PartialEq)]
pub enum Layout {
    /// The GPU and the host share one memory.
    Unified,
    /// The GPU has its own memory, and the host can map it.
    ResizableBar,
    /// The GPU has its own memory, and the host can map little or none of it.
    Separate,
}

impl Layout {
    pub fn of(
        device_type: vk::PhysicalDeviceType,
        memory: &vk::PhysicalDeviceMemoryProperties,
    ) -> Self {
        let heaps = memory.memory_heaps_as_slice();
        let shares_memory = match device_type {
            vk::PhysicalDeviceType::INTEGRATED_GPU | vk::PhysicalDeviceType::CPU => true,
            vk::PhysicalDeviceType::DISCRETE_GPU => false,
            _ => heaps.iter().all(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL)),
        };
        let both = vk::MemoryPropertyFlags::DEVICE_LOCAL | vk::MemoryPropertyFlags::HOST_VISIBLE;
        let has_large_window = memory.memory_types_as_slice().iter().any(|memory_type| {
            memory_type.property_flags.contains(both)
                && heaps[memory_type.heap_index as usize].size > FIXED_BAR_SIZE
        });
        match (shares_memory, has_large_window) {
            (true, _) => Self::Unified,
            (false, true) => Self::ResizableBar,
            (false, false) => Self::Separate,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use vk::PhysicalDeviceType as Type;

    /// Flags of a memory type, as Vulkan's bits.
    const LOCAL: u32 = 1;
    const HOST: u32 = 6;

    /// Takes each heap's size in MiB and its memory types.
    fn layout(device_type: Type, heaps: &[(u64, &[u32])]) -> Layout {
        let mut memory = vk::PhysicalDeviceMemoryProperties::default();
        for &(size, types) in heaps {
            let heap_index = memory.memory_heap_count;
            let flags = vk::MemoryHeapFlags::from_raw(types[0] & LOCAL);
            memory.memory_heaps[heap_index as usize] = vk::MemoryHeap { size: size << 20, flags };
            memory.memory_heap_count += 1;
            for &flags in types {
                let property_flags = vk::MemoryPropertyFlags::from_raw(flags);
                memory.memory_types[memory.memory_type_count as usize] =
                    vk::MemoryType { property_flags, heap_index };
                memory.memory_type_count += 1;
            }
        }
        Layout::of(device_type, &memory)
    }

    #[test]
    fn a_large_mappable_device_heap_is_resizable_bar() {
        let heaps: &[(u64, &[u32])] = &[(8192, &[LOCAL, LOCAL | HOST]), (16384, &[HOST])];
        assert_eq!(layout(Type::DISCRETE_GPU, heaps), Layout::ResizableBar);
    }

    #[test]
    fn a_window_of_256_mib_or_none_is_not() {
        let heaps: &[(u64, &[u32])] = &[(8192, &[LOCAL]), (16384, &[HOST]), (256, &[LOCAL | HOST])];
        assert_eq!(layout(Type::DISCRETE_GPU, heaps), Layout::Separate);
        assert_eq!(layout(Type::DISCRETE_GPU, &heaps[..2]), Layout::Separate);
    }

    #[test]
    fn an_integrated_gpu_is_unified_even_with_a_heap_set_aside() {
        let heaps: &[(u64, &[u32])] = &[(512, &[LOCAL, LOCAL | HOST]), (16384, &[HOST])];
        assert_eq!(layout(Type::INTEGRATED_GPU, heaps), Layout::Unified);
    }

    #[test]
    fn a_virtual_gpu_is_judged_by_its_heaps() {
        assert_eq!(layout(Type::VIRTUAL_GPU, &[(8192, &[LOCAL | HOST])]), Layout::Unified);
        assert_eq!(
            layout(Type::VIRTUAL_GPU, &[(8192, &[LOCAL]), (8192, &[HOST])]),
            Layout::Separate
        );
    }
}
