//! The library's allocator and the resources made with it. Every call is timed and counted here.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use anyhow::{Context, Result};
use ash::prelude::VkResult;
use ash::vk;

use super::library::*;
use super::null::NullDriver;
use super::{Gpu, Outcome, request};
use crate::figures::Figures;
use crate::format::{Device, Resource, Shape};
use crate::program::Memory;

/// The newest version that every release of VMA 3 accepts.
const NEWEST_VERSION: u32 = vk::API_VERSION_1_3;

pub struct Allocator<'a> {
    library: &'a Library,
    handle: VmaAllocator,
    instance: ash::Instance,
    physical_device: vk::PhysicalDevice,
    device: ash::Device,
    live: HashMap<u64, Live>,
    microseconds: u64,
    frame: u32,
    substitutes: u64,
    // The library holds pointers to these three.
    null_driver: Option<Rc<NullDriver>>,
    figures: Rc<RefCell<Figures>>,
    clock: Rc<AtomicU64>,
}

struct Live {
    handle: Handle,
    allocation: VmaAllocation,
    /// As the driver of the replay requires it, which may differ from the recorded size.
    size: u64,
    mappable: bool,
    /// Whether `vmaUnmapMemory` is due.
    mapped: bool,
}

enum Handle {
    Buffer(vk::Buffer),
    Image(vk::Image),
}

impl<'a> Allocator<'a> {
    /// Without a GPU, the null driver plays the part of `recorded`.
    ///
    /// # Safety
    /// The library's functions follow VMA's API, and the handles in `gpu` stay valid. All the
    /// other calls here rest on this.
    pub unsafe fn new(library: &'a Library, gpu: Option<Gpu>, recorded: &Device) -> Result<Self> {
        let mut null_driver = None;
        let gpu =
            gpu.unwrap_or_else(|| null_driver.insert(Rc::new(NullDriver::new(recorded))).gpu());
        let loader = ash::StaticFn { get_instance_proc_addr: gpu.get_instance_proc_addr };
        // SAFETY: The caller vouches for the handles.
        let (instance, device) = unsafe {
            let instance = ash::Instance::load(&loader, gpu.instance);
            let device = ash::Device::load(instance.fp_v1_0(), gpu.device);
            (instance, device)
        };

        let (figures, clock) = (Rc::<RefCell<Figures>>::default(), Rc::<AtomicU64>::default());
        let callbacks = VmaDeviceMemoryCallbacks {
            pfnAllocate: Some(count::<true>),
            pfnFree: Some(count::<false>),
            pUserData: Rc::as_ptr(&figures).cast_mut().cast(),
        };
        let functions = VmaVulkanFunctions {
            vkGetInstanceProcAddr: Some(gpu.get_instance_proc_addr),
            vkGetDeviceProcAddr: Some(instance.fp_v1_0().get_device_proc_addr),
            ..Default::default()
        };
        let info = VmaAllocatorCreateInfo {
            physicalDevice: gpu.physical_device,
            device: gpu.device,
            pDeviceMemoryCallbacks: &callbacks,
            pVulkanFunctions: &functions,
            instance: gpu.instance,
            vulkanApiVersion: gpu.api_version.min(NEWEST_VERSION),
            ..Default::default()
        };
        // SAFETY: What the library keeps pointers to is dropped after the allocator.
        let handle = unsafe { library.create_allocator(&info, &clock) }
            .context("the library cannot create an allocator")?;
        Ok(Self {
            library,
            handle,
            instance,
            physical_device: gpu.physical_device,
            device,
            live: HashMap::new(),
            microseconds: 0,
            frame: 0,
            substitutes: 0,
            null_driver,
            figures,
            clock,
        })
    }

    pub fn outcome(&self) -> Outcome {
        Outcome { figures: *self.figures.borrow(), substitutes: self.substitutes }
    }

    pub fn advance_clock(&mut self, microseconds: u64) {
        self.figures.borrow_mut().wait(microseconds - self.microseconds);
        self.microseconds = microseconds;
        self.clock.store(microseconds.saturating_mul(1000), Ordering::Relaxed);
    }

    pub fn end_frame(&mut self) {
        self.frame = self.frame.wrapping_add(1);
        // SAFETY: The allocator is alive.
        self.timed(|| unsafe { (self.library.vmaSetCurrentFrameIndex)(self.handle, self.frame) });
        self.figures.borrow_mut().time.end_frame();
    }

    /// A failure is counted, and later calls for the resource do nothing.
    pub fn create(&mut self, id: u64, resource: &Resource, memory: &Memory) {
        let Ok((handle, allocation)) = self.create_resource(resource, memory) else {
            self.figures.borrow_mut().failures += 1;
            return;
        };
        // SAFETY: The library has just created the resource on this device.
        let vk::MemoryRequirements { size, .. } = unsafe {
            match handle {
                Handle::Buffer(buffer) => self.device.get_buffer_memory_requirements(buffer),
                Handle::Image(image) => self.device.get_image_memory_requirements(image),
            }
        };
        self.figures.borrow_mut().live.raise(size);
        let mappable = request::is_mappable(resource, memory);
        self.live.insert(id, Live { handle, allocation, size, mappable, mapped: false });
    }

    pub fn map(&mut self, id: u64) {
        let Some(&Live { allocation, mappable: true, .. }) = self.live.get(&id) else { return };
        let map = self.library.vmaMapMemory;
        // SAFETY: The allocation is alive, and was created for host access.
        let result = self.timed(|| unsafe { map(self.handle, allocation, &mut ptr::null_mut()) });
        match result {
            vk::Result::SUCCESS => _ = self.live.entry(id).and_modify(|live| live.mapped = true),
            _ => self.figures.borrow_mut().failures += 1,
        }
    }

    pub fn destroy(&mut self, id: u64) {
        if let Some(live) = self.live.remove(&id) {
            self.figures.borrow_mut().live.lower(live.size);
            self.timed(|| self.release(live));
        }
    }

    fn create_resource(
        &mut self,
        resource: &Resource,
        memory: &Memory,
    ) -> VkResult<(Handle, VmaAllocation)> {
        if let Some(driver) = &self.null_driver {
            driver.expect(resource);
        }
        let wanted = request::allocation_info(resource, memory);
        let buffer = match resource.shape {
            Shape::Buffer { size } => request::buffer_info(size, resource.usage),
            Shape::Image(image) => {
                let info = request::image_info(&image, resource.usage, resource.flags);
                if self.null_driver.is_some()
                    // SAFETY: The handles belong together.
                    || unsafe { request::is_supported(&self.instance, self.physical_device, &info) }
                {
                    return self.call(self.library.vmaCreateImage, &info, &wanted, Handle::Image);
                }
                self.substitutes += 1;
                request::buffer_info(resource.required_size, 0)
            }
        };
        self.call(self.library.vmaCreateBuffer, &buffer, &wanted, Handle::Buffer)
    }

    fn call<Info, Created: Default>(
        &self,
        create: Create<Info, Created>,
        info: &Info,
        wanted: &VmaAllocationCreateInfo,
        wrap: fn(Created) -> Handle,
    ) -> VkResult<(Handle, VmaAllocation)> {
        let (mut created, mut allocation) = (Created::default(), ptr::null_mut());
        // SAFETY: The allocator is alive, and `request` made both infos.
        self.timed(|| unsafe {
            create(self.handle, info, wanted, &mut created, &mut allocation, ptr::null_mut())
        })
        .result_with_success((wrap(created), allocation))
    }

    fn release(&self, Live { handle, allocation, mapped, .. }: Live) {
        let (library, allocator) = (self.library, self.handle);
        // SAFETY: This allocator made the resource, which no work has used.
        unsafe {
            if mapped {
                (library.vmaUnmapMemory)(allocator, allocation);
            }
            match handle {
                Handle::Buffer(buffer) => (library.vmaDestroyBuffer)(allocator, buffer, allocation),
                Handle::Image(image) => (library.vmaDestroyImage)(allocator, image, allocation),
            }
        }
    }

    fn timed<T>(&self, call: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = call();
        let measured = start.elapsed();
        let charged = self.null_driver.as_deref().map(NullDriver::take_charge);
        self.figures.borrow_mut().time.spend(measured + charged.unwrap_or_default());
        result
    }
}

impl Drop for Allocator<'_> {
    fn drop(&mut self) {
        for live in std::mem::take(&mut self.live).into_values() {
            self.release(live);
        }
        // SAFETY: Nothing of the allocator is left.
        unsafe { (self.library.vmaDestroyAllocator)(self.handle) }
    }
}

unsafe extern "system" fn count<const ALLOCATED: bool>(
    _: VmaAllocator,
    _: u32,
    _: vk::DeviceMemory,
    size: u64,
    figures: *mut c_void,
) {
    // SAFETY: `Allocator::new` gave this pointer, and the library calls back on our thread.
    let mut figures = unsafe { &*figures.cast::<RefCell<Figures>>() }.borrow_mut();
    if ALLOCATED { figures.count_allocation(size) } else { figures.count_free(size) }
}
