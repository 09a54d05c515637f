//! The intercepted calls. Each passes its arguments on, and queues an event with Vulkan's handles
//! in place of the trace's numbers.
//!
//! The driver may hand a handle to another thread as soon as it is free. So an event that starts an
//! object's life is queued after the driver's call, and one that ends it is queued before.

use std::ffi::{CStr, c_char, c_void};

use ash::vk::{self, Handle};
use vma_trace::format::Event;

use crate::describe;
use crate::device::{DEVICES, Device};

/// Finds the state of a device, or of a queue's device, and the function that the call goes on to.
/// Both exist unless the handle is invalid or the program calls a function that it was not given.
macro_rules! next {
    ($handle:ident.$function:ident $(, else $failure:ident)?) => {
        // SAFETY: By Vulkan's rules the handle stays live during the call.
        match unsafe { DEVICES.get($handle) }.and_then(|it| Some((it, it.next.$function?))) {
            Some(found) => found,
            None => return $(vk::Result::$failure)?,
        }
    };
}

impl Device {
    /// Buffers and images may have equal handles, so `subject` says which the event is about.
    fn record(&self, subject: vk::ObjectType, event: Event) {
        if let Some(recorder) = &self.recorder {
            recorder.record(subject, event);
        }
    }

    fn record_bind<H: Handle>(&self, resource: H, memory: vk::DeviceMemory, offset: u64) {
        self.record(
            H::TYPE,
            Event::Bind { id: resource.as_raw(), memory: memory.as_raw(), offset },
        );
    }

    fn record_map(&self, memory: vk::DeviceMemory) {
        self.record(vk::DeviceMemory::TYPE, Event::Map { memory: memory.as_raw() });
    }

    /// # Safety
    /// `name` is a string, or null to remove the name.
    unsafe fn record_name(&self, subject: vk::ObjectType, id: u64, name: *const c_char) {
        if matches!(subject, vk::ObjectType::BUFFER | vk::ObjectType::IMAGE) {
            // SAFETY: The caller's promise.
            let name = if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } };
            self.record(subject, Event::Name { id, name: name.to_string_lossy().into_owned() });
        }
    }
}

pub unsafe extern "system" fn create_buffer(
    handle: vk::Device,
    info: *const vk::BufferCreateInfo,
    callbacks: *const vk::AllocationCallbacks,
    buffer: *mut vk::Buffer,
) -> vk::Result {
    let (device, next) = next!(handle.create_buffer, else ERROR_UNKNOWN);
    // SAFETY: Vulkan's rules.
    unsafe {
        let result = next(handle, info, callbacks, buffer);
        if result == vk::Result::SUCCESS
            && let Some(resource) = describe::buffer(&device.queries, handle, *buffer, &*info)
        {
            device.record(vk::Buffer::TYPE, Event::Create { id: (*buffer).as_raw(), resource });
        }
        result
    }
}

pub unsafe extern "system" fn create_image(
    handle: vk::Device,
    info: *const vk::ImageCreateInfo,
    callbacks: *const vk::AllocationCallbacks,
    image: *mut vk::Image,
) -> vk::Result {
    let (device, next) = next!(handle.create_image, else ERROR_UNKNOWN);
    // SAFETY: Vulkan's rules.
    unsafe {
        let result = next(handle, info, callbacks, image);
        if result == vk::Result::SUCCESS
            && let Some(resource) = describe::image(&device.queries, handle, *image, &*info)
        {
            device.record(vk::Image::TYPE, Event::Create { id: (*image).as_raw(), resource });
        }
        result
    }
}

pub unsafe extern "system" fn destroy_buffer(
    handle: vk::Device,
    buffer: vk::Buffer,
    callbacks: *const vk::AllocationCallbacks,
) {
    let (device, next) = next!(handle.destroy_buffer);
    device.record(vk::Buffer::TYPE, Event::Destroy { id: buffer.as_raw() });
    // SAFETY: Vulkan's rules.
    unsafe { next(handle, buffer, callbacks) }
}

pub unsafe extern "system" fn destroy_image(
    handle: vk::Device,
    image: vk::Image,
    callbacks: *const vk::AllocationCallbacks,
) {
    let (device, next) = next!(handle.destroy_image);
    device.record(vk::Image::TYPE, Event::Destroy { id: image.as_raw() });
    // SAFETY: Vulkan's rules.
    unsafe { next(handle, image, callbacks) }
}

pub unsafe extern "system" fn bind_buffer(
    handle: vk::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    let (device, next) = next!(handle.bind_buffer, else ERROR_UNKNOWN);
    // SAFETY: Vulkan's rules.
    let result = unsafe { next(handle, buffer, memory, offset) };
    if result == vk::Result::SUCCESS {
        device.record_bind(buffer, memory, offset);
    }
    result
}

pub unsafe extern "system" fn bind_image(
    handle: vk::Device,
    image: vk::Image,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    let (device, next) = next!(handle.bind_image, else ERROR_UNKNOWN);
    // SAFETY: Vulkan's rules.
    let result = unsafe { next(handle, image, memory, offset) };
    if result == vk::Result::SUCCESS {
        device.record_bind(image, memory, offset);
    }
    result
}

pub unsafe extern "system" fn bind_buffers(
    handle: vk::Device,
    count: u32,
    binds: *const vk::BindBufferMemoryInfo,
) -> vk::Result {
    let (device, next) = next!(handle.bind_buffers, else ERROR_UNKNOWN);
    // SAFETY: Vulkan's rules.
    unsafe {
        let result = next(handle, count, binds);
        for bind in (0..count as usize).map(|index| &*binds.add(index)) {
            if describe::was_bound(result, bind.p_next) {
                device.record_bind(bind.buffer, bind.memory, bind.memory_offset);
            }
        }
        result
    }
}

pub unsafe extern "system" fn bind_images(
    handle: vk::Device,
    count: u32,
    binds: *const vk::BindImageMemoryInfo,
) -> vk::Result {
    let (device, next) = next!(handle.bind_images, else ERROR_UNKNOWN);
    // SAFETY: Vulkan's rules.
    unsafe {
        let result = next(handle, count, binds);
        for bind in (0..count as usize).map(|index| &*binds.add(index)) {
            if describe::was_bound(result, bind.p_next) {
                device.record_bind(bind.image, bind.memory, bind.memory_offset);
            }
        }
        result
    }
}

pub unsafe extern "system" fn allocate(
    handle: vk::Device,
    info: *const vk::MemoryAllocateInfo,
    callbacks: *const vk::AllocationCallbacks,
    memory: *mut vk::DeviceMemory,
) -> vk::Result {
    let (device, next) = next!(handle.allocate, else ERROR_UNKNOWN);
    // SAFETY: Vulkan's rules.
    unsafe {
        let result = next(handle, info, callbacks, memory);
        let outcome = result.result().map(|()| *memory);
        if let Some(event) = describe::allocation(&*info, outcome) {
            device.record(vk::DeviceMemory::TYPE, event);
        }
        result
    }
}

pub unsafe extern "system" fn free(
    handle: vk::Device,
    memory: vk::DeviceMemory,
    callbacks: *const vk::AllocationCallbacks,
) {
    let (device, next) = next!(handle.free);
    device.record(vk::DeviceMemory::TYPE, Event::Free { memory: memory.as_raw() });
    // SAFETY: Vulkan's rules.
    unsafe { next(handle, memory, callbacks) }
}

pub unsafe extern "system" fn map(
    handle: vk::Device,
    memory: vk::DeviceMemory,
    offset: u64,
    size: u64,
    flags: vk::MemoryMapFlags,
    data: *mut *mut c_void,
) -> vk::Result {
    let (device, next) = next!(handle.map, else ERROR_UNKNOWN);
    // SAFETY: Vulkan's rules.
    let result = unsafe { next(handle, memory, offset, size, flags, data) };
    if result == vk::Result::SUCCESS {
        device.record_map(memory);
    }
    result
}

pub unsafe extern "system" fn map2(
    handle: vk::Device,
    info: *const vk::MemoryMapInfoKHR,
    data: *mut *mut c_void,
) -> vk::Result {
    let (device, next) = next!(handle.map2, else ERROR_UNKNOWN);
    // SAFETY: Vulkan's rules.
    let (result, memory) = unsafe { (next(handle, info, data), (*info).memory) };
    if result == vk::Result::SUCCESS {
        device.record_map(memory);
    }
    result
}

pub unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    submits: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    let (device, next) = next!(queue.submit, else ERROR_UNKNOWN);
    device.record(vk::Queue::TYPE, Event::Submit);
    // SAFETY: Vulkan's rules.
    unsafe { next(queue, count, submits, fence) }
}

pub unsafe extern "system" fn submit2(
    queue: vk::Queue,
    count: u32,
    submits: *const vk::SubmitInfo2,
    fence: vk::Fence,
) -> vk::Result {
    let (device, next) = next!(queue.submit2, else ERROR_UNKNOWN);
    device.record(vk::Queue::TYPE, Event::Submit);
    // SAFETY: Vulkan's rules.
    unsafe { next(queue, count, submits, fence) }
}

pub unsafe extern "system" fn present(
    queue: vk::Queue,
    info: *const vk::PresentInfoKHR,
) -> vk::Result {
    let (device, next) = next!(queue.present, else ERROR_UNKNOWN);
    device.record(vk::Queue::TYPE, Event::Present);
    // SAFETY: Vulkan's rules.
    unsafe { next(queue, info) }
}

pub unsafe extern "system" fn set_name(
    handle: vk::Device,
    info: *const vk::DebugUtilsObjectNameInfoEXT,
) -> vk::Result {
    let (device, next) = next!(handle.set_name, else SUCCESS);
    // SAFETY: Vulkan's rules.
    unsafe {
        device.record_name((*info).object_type, (*info).object_handle, (*info).p_object_name);
        next(handle, info)
    }
}

pub unsafe extern "system" fn set_marker_name(
    handle: vk::Device,
    info: *const vk::DebugMarkerObjectNameInfoEXT,
) -> vk::Result {
    let (device, next) = next!(handle.set_marker_name, else SUCCESS);
    // SAFETY: Vulkan's rules.
    unsafe {
        // The two enumerations agree on the objects of Vulkan 1.0.
        let subject = vk::ObjectType::from_raw((*info).object_type.as_raw());
        device.record_name(subject, (*info).object, (*info).p_object_name);
        next(handle, info)
    }
}
