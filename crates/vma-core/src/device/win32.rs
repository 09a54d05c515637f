//! Exports memory objects as Win32 handles.

use core::ptr;

use ash::vk::{self, ExternalMemoryHandleTypeFlags as HandleType};

use super::{Device, DeviceMemory, driver};
use vma_host::{Result, failure, misuse, refusal, system};

/// The handles that the driver gave for one memory object. Vulkan allows asking only once for each
/// type of NT handle.
#[derive(Default)]
pub(super) struct Exported([vk::HANDLE; HANDLE_TYPES.len()]);

/// The types that can be exported, and whether their handles are NT handles, which have owners.
const HANDLE_TYPES: [(HandleType, bool); 6] = [
    (HandleType::OPAQUE_WIN32, true),
    (HandleType::OPAQUE_WIN32_KMT, false),
    (HandleType::D3D11_TEXTURE, true),
    (HandleType::D3D11_TEXTURE_KMT, false),
    (HandleType::D3D12_HEAP, true),
    (HandleType::D3D12_RESOURCE, true),
];

impl Device {
    /// A handle to `memory`. An NT handle is a new one, for `process` to close.
    ///
    /// # Safety
    /// `memory` must be exportable as `handle_type`, and `process` null or an open handle.
    pub unsafe fn export_win32(
        &self,
        memory: &DeviceMemory,
        handle_type: HandleType,
        process: vk::HANDLE,
    ) -> Result<vk::HANDLE> {
        let get_handle = self.functions.get_win32_handle.ok_or_else(|| {
            refusal!(
                ERROR_FEATURE_NOT_PRESENT,
                "vkGetMemoryWin32HandleKHR or the allocator's KHR_EXTERNAL_MEMORY_WIN32 flag is missing"
            )
        })?;
        let index = HANDLE_TYPES.iter().position(|&(known, _)| known == handle_type);
        let index = index.ok_or_else(|| {
            misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "handle type {bits:#x} is not a Win32 handle type",
                bits = handle_type.as_raw()
            )
        })?;

        let mut exported = memory.exported.lock();
        if exported.0[index] == 0 {
            let info = vk::MemoryGetWin32HandleInfoKHR::default();
            let info = info.memory(memory.handle).handle_type(handle_type);
            let mut handle = 0;
            // SAFETY: the caller vouches for the type; no map or unmap overlaps the call.
            let result =
                memory.excluding_maps(|| unsafe { get_handle(self.handle, &info, &mut handle) });
            driver!(result, "vkGetMemoryWin32HandleKHR")?;
            exported.0[index] = handle;
        }
        let handle = exported.0[index];
        if !HANDLE_TYPES[index].1 {
            return Ok(handle);
        }
        // SAFETY: our handle is open until the memory is freed; the caller vouches for `process`.
        let copy = unsafe { system::duplicate_handle(as_pointer(handle), as_pointer(process)) };
        copy.map(|copy| copy as vk::HANDLE)
            .ok_or_else(|| failure!(ERROR_TOO_MANY_OBJECTS, "DuplicateHandle failed"))
    }
}

impl Exported {
    pub fn close(&mut self) {
        for (&handle, (_, owned)) in core::mem::take(&mut self.0).iter().zip(HANDLE_TYPES) {
            if owned && handle != 0 {
                // SAFETY: the driver gave us this handle, which has just been forgotten.
                unsafe { system::close_handle(as_pointer(handle)) };
            }
        }
    }
}

fn as_pointer(handle: vk::HANDLE) -> *mut core::ffi::c_void {
    ptr::without_provenance_mut(handle as usize)
}
