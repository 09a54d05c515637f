//! A library with VMA's API, as a table of the functions that a replay calls.
//!
//! The structs have the layouts of VMA 3.4. These only add members after those of 3.3, and the
//! replay passes no array of them and reads none back, so a library with either layout is served.

#![allow(non_snake_case)]

#[path = "../../../../src/ffi/vma/types/mod.rs"]
#[allow(unexpected_cfgs, reason = "the feature that chooses 3.3's layouts is the library's")]
mod types;

use std::ffi::c_void;
use std::path::Path;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use ash::prelude::VkResult;
use ash::vk;

pub use types::*;

/// `vmaCreateBuffer` or `vmaCreateImage`. The last argument is a `VmaAllocationInfo`.
pub type Create<Info, Resource> = unsafe extern "C" fn(
    VmaAllocator,
    *const Info,
    &VmaAllocationCreateInfo,
    &mut Resource,
    &mut VmaAllocation,
    *mut c_void,
) -> vk::Result;

/// The start of the C struct, and zeros that give each later member its default.
#[repr(C)]
pub struct VmaxConfig {
    sType: u32,
    pNext: *const VmaxEnvironment,
    defaults: [u64; 16],
}

#[repr(C)]
struct VmaxEnvironment {
    sType: u32,
    pNext: *const c_void,
    pfnClock: extern "system" fn(&AtomicU64) -> u64,
    pfnThreadId: *const c_void,
    coreCount: u32,
    pUserData: *const AtomicU64,
}

const VMAX_STRUCTURE_TYPE_CONFIG: u32 = 1;
const VMAX_STRUCTURE_TYPE_ENVIRONMENT: u32 = 3;

pub struct Library {
    pub vmaCreateAllocator:
        unsafe extern "C" fn(&VmaAllocatorCreateInfo, &mut VmaAllocator) -> vk::Result,
    /// Only vma-rs has this, and only vma-rs reads a clock.
    pub vmaxCreateAllocator: Option<
        unsafe extern "C" fn(&VmaAllocatorCreateInfo, &VmaxConfig, &mut VmaAllocator) -> vk::Result,
    >,
    pub vmaDestroyAllocator: unsafe extern "C" fn(VmaAllocator),
    pub vmaSetCurrentFrameIndex: unsafe extern "C" fn(VmaAllocator, u32),
    pub vmaCreateBuffer: Create<vk::BufferCreateInfo<'static>, vk::Buffer>,
    pub vmaCreateImage: Create<vk::ImageCreateInfo<'static>, vk::Image>,
    pub vmaDestroyBuffer: unsafe extern "C" fn(VmaAllocator, vk::Buffer, VmaAllocation),
    pub vmaDestroyImage: unsafe extern "C" fn(VmaAllocator, vk::Image, VmaAllocation),
    pub vmaMapMemory:
        unsafe extern "C" fn(VmaAllocator, VmaAllocation, &mut *mut c_void) -> vk::Result,
    pub vmaUnmapMemory: unsafe extern "C" fn(VmaAllocator, VmaAllocation),
}

impl Library {
    /// Loads a shared library, which stays loaded.
    ///
    /// # Safety
    /// Its code is run. What it exports under VMA's names must follow VMA's API.
    pub unsafe fn load(path: &Path) -> Result<Self> {
        // Given a bare name, the system would search its own folders and not the current one.
        let path = std::path::absolute(path)?;
        // SAFETY: The caller vouches for the library.
        let library = Box::leak(Box::new(unsafe { libloading::Library::new(path) }?));
        macro_rules! table {
            ($($name:ident),*) => {
                // SAFETY: The caller vouches for the signatures, and the library is never unloaded.
                unsafe {
                    Self {
                        $($name: *library
                            .get(stringify!($name).as_bytes())
                            .ok()
                            .context(concat!("it does not export ", stringify!($name)))?,)*
                        vmaxCreateAllocator: library.get(b"vmaxCreateAllocator").ok().map(|it| *it),
                    }
                }
            };
        }
        Ok(table!(
            vmaCreateAllocator,
            vmaDestroyAllocator,
            vmaSetCurrentFrameIndex,
            vmaCreateBuffer,
            vmaCreateImage,
            vmaDestroyBuffer,
            vmaDestroyImage,
            vmaMapMemory,
            vmaUnmapMemory
        ))
    }

    /// Creates an allocator whose clock, if it has one, shows `nanoseconds`.
    ///
    /// # Safety
    /// `info` is valid, and `nanoseconds` outlives the allocator.
    pub(super) unsafe fn create_allocator(
        &self,
        info: &VmaAllocatorCreateInfo,
        nanoseconds: &AtomicU64,
    ) -> VkResult<VmaAllocator> {
        extern "system" fn read(nanoseconds: &AtomicU64) -> u64 {
            nanoseconds.load(Ordering::Relaxed)
        }
        let environment = VmaxEnvironment {
            sType: VMAX_STRUCTURE_TYPE_ENVIRONMENT,
            pNext: ptr::null(),
            pfnClock: read,
            pfnThreadId: ptr::null(),
            coreCount: 0,
            pUserData: nanoseconds,
        };
        let config = VmaxConfig {
            sType: VMAX_STRUCTURE_TYPE_CONFIG,
            pNext: &environment,
            defaults: Default::default(),
        };
        let mut allocator = ptr::null_mut();
        // SAFETY: The caller vouches for `info`, and the library copies the config.
        let result = unsafe {
            match self.vmaxCreateAllocator {
                Some(create) => create(info, &config, &mut allocator),
                None => (self.vmaCreateAllocator)(info, &mut allocator),
            }
        };
        result.result_with_success(allocator)
    }
}
