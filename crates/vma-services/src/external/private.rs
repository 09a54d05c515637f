//! Keeps the services' resources out of exportable memory, in which only a resource that was
//! declared external may lie.

use core::marker::PhantomData;
use core::ptr;

use ash::vk;

use super::{HandleType, Shareable};
use vma_core::allocator::{AllocationFlags, Allocator, Options};
use vma_core::device::Chain;
use vma_host::Result;

/// `options` for resources that the user cannot declare external, and so must not lie in memory
/// that `pTypeExternalMemoryHandleTypes` or a pool's chain would make exportable.
pub fn keep_private(allocator: &Allocator, options: Options) -> Options {
    static NO_EXPORT: vk::ExportMemoryAllocateInfo = vk::ExportMemoryAllocateInfo {
        s_type: vk::StructureType::EXPORT_MEMORY_ALLOCATE_INFO,
        p_next: ptr::null(),
        handle_types: HandleType::empty(),
        _marker: PhantomData,
    };
    let may_be_exportable = match options.pool {
        Some(pool) => !pool.sharing().exportable.is_empty(),
        None => allocator.device.exportable_types() != 0,
    };
    if !may_be_exportable {
        return options;
    }
    // SAFETY: the struct is static.
    let next = unsafe { Chain::new((&raw const NO_EXPORT).cast()) };
    Options { flags: options.flags | AllocationFlags::DEDICATED, next, ..options }
}

/// `options` for a resource whose memory a service picks. Unless the user has declared it external
/// or named a pool, it is kept out of exportable memory.
///
/// # Safety
/// `info` must be valid for the device.
pub unsafe fn keep_private_unless_declared<R: Shareable>(
    allocator: &Allocator,
    info: &R::Info,
    options: Options,
) -> Result<Options> {
    let exportable = allocator.device.exportable_types();
    // SAFETY: the caller promises that `info` and its chain are valid.
    if exportable == 0 || options.pool.is_some() || unsafe { R::is_declared(info) } {
        return Ok(options);
    }
    // SAFETY: as above.
    let best =
        allocator.find_memory_type(&unsafe { allocator.foresee_needs::<R>(info) }?, &options)?;
    if exportable >> best & 1 == 1 {
        return Ok(keep_private(allocator, options));
    }
    // It can share a block of its best type, but may not fall back to an exportable one.
    let allowed = if options.memory_type_bits == 0 { !0 } else { options.memory_type_bits };
    Ok(Options { memory_type_bits: allowed & !exportable, ..options })
}
