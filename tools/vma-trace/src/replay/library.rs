//! A library with VMA's API, as a table of the functions that a replay calls.

#![allow(non_snake_case)]

use std::ffi::c_void;
use std::path::Path;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use ash::prelude::VkResult;
use ash::vk;

pub use super::types::*;

/// `vmaCreateBuffer` or `vmaCreateImage`. The last argument is a `VmaAllocationInfo`.
pub type Create<Info, Resource> = unsafe extern "C" fn(
    VmaAllocator,
    *const Info,
    &VmaAllocationCreateInfo,
    &mut Resource,
    &mut VmaAllocation,
    *mut c_void,
) -> vk::Result;

pub enum CreateAllocator {
    /// `vmaCreateAllocator`.
    Plain(unsafe extern "C" fn(&VmaAllocatorCreateInfo, &mut VmaAllocator) -> vk::Result),
    /// `vmaxCreateAllocator`. Only vma-rs has this, and only vma-rs reads a clock.
    WithConfig(
        unsafe extern "C" fn(&VmaAllocatorCreateInfo, &VmaxConfig, &mut VmaAllocator) -> vk::Result,
    ),
}

pub struct Library {
    pub create_allocator: CreateAllocator,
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
        macro_rules! find {
            ($name:ident) => {
                // SAFETY: The caller vouches for the signature, and the library is never unloaded.
                unsafe { library.get(stringify!($name).as_bytes()) }
                    .ok()
                    .map(|function: libloading::Symbol<_>| *function)
                    .context(concat!("it does not export ", stringify!($name)))
            };
        }
        Ok(Self {
            create_allocator: find!(vmaxCreateAllocator)
                .map(CreateAllocator::WithConfig)
                .or_else(|_| find!(vmaCreateAllocator).map(CreateAllocator::Plain))?,
            vmaDestroyAllocator: find!(vmaDestroyAllocator)?,
            vmaSetCurrentFrameIndex: find!(vmaSetCurrentFrameIndex)?,
            vmaCreateBuffer: find!(vmaCreateBuffer)?,
            vmaCreateImage: find!(vmaCreateImage)?,
            vmaDestroyBuffer: find!(vmaDestroyBuffer)?,
            vmaDestroyImage: find!(vmaDestroyImage)?,
            vmaMapMemory: find!(vmaMapMemory)?,
            vmaUnmapMemory: find!(vmaUnmapMemory)?,
        })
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
        unsafe extern "system" fn read(nanoseconds: *mut c_void) -> u64 {
            // SAFETY: This is the user data below, which outlives the allocator.
            unsafe { &*nanoseconds.cast::<AtomicU64>() }.load(Ordering::Relaxed)
        }
        let environment = VmaxEnvironment {
            sType: VMAX_STRUCTURE_TYPE_ENVIRONMENT,
            pfnClock: Some(read),
            pUserData: ptr::from_ref(nanoseconds).cast_mut().cast(),
            ..Default::default()
        };
        let config = VmaxConfig {
            sType: VMAX_STRUCTURE_TYPE_CONFIG,
            pNext: &environment,
            zeros: Default::default(),
        };
        let mut allocator = ptr::null_mut();
        // SAFETY: The caller vouches for `info`, and the library copies the config.
        let result = unsafe {
            match self.create_allocator {
                CreateAllocator::WithConfig(create) => create(info, &config, &mut allocator),
                CreateAllocator::Plain(create) => create(info, &mut allocator),
            }
        };
        result.result_with_success(allocator)
    }
}
