//! The contract between the loader and a layer, which `vk_layer.h` declares and `ash` does not.

use std::ffi::{CStr, c_char, c_void};
use std::sync::{PoisonError, RwLock};
use std::{iter, mem};

use ash::vk::{self, Handle};

/// `VkNegotiateLayerInterface`.
#[repr(C)]
pub struct Interface {
    s_type: i32,
    p_next: *mut c_void,
    pub version: u32,
    pub get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
    pub get_physical_device_proc_addr: vk::PFN_vkVoidFunction,
}

/// `VkLayerInstanceLink` and `VkLayerDeviceLink`: the way to the next layer, or to the driver.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Link {
    next: *const Link,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// An instance's link has another function here.
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// The start of `VkLayerInstanceCreateInfo` and of `VkLayerDeviceCreateInfo`.
#[repr(C)]
struct LayerCreateInfo {
    s_type: vk::StructureType,
    p_next: *const c_void,
    function: i32,
    /// Valid where `function` is `LINK_INFO`.
    link: *const Link,
}

const LINK_INFO: i32 = 0;

/// Takes this layer's link from a create info's chain, and leaves the next layer its own.
///
/// # Safety
/// `p_next` is the chain that the loader passed to `vkCreateInstance` or `vkCreateDevice`, and
/// `s_type` is the loader's structure type for that call.
pub unsafe fn take_link(p_next: *const c_void, s_type: vk::StructureType) -> Option<Link> {
    // SAFETY: The loader's structures have this layout, and are there for layers to write.
    unsafe {
        let info = chain(p_next)
            .filter(|&structure| (*structure).s_type == s_type)
            .map(|structure| structure.cast::<LayerCreateInfo>().cast_mut())
            .find(|&info| (*info).function == LINK_INFO)?;
        let link = *(*info).link.as_ref()?;
        (*info).link = link.next;
        Some(link)
    }
}

/// The structures of a `pNext` chain.
///
/// # Safety
/// The chain is valid while the iterator is used.
pub unsafe fn chain<'a>(
    p_next: *const c_void,
) -> impl Iterator<Item = *const vk::BaseInStructure<'a>> {
    let present = |next: *const vk::BaseInStructure<'a>| (!next.is_null()).then_some(next);
    // SAFETY: Every structure starts like `BaseInStructure`.
    iter::successors(present(p_next.cast()), move |&this| present(unsafe { (*this).p_next }))
}

/// The first `T` in a `pNext` chain.
///
/// # Safety
/// The chain is valid for `'a`.
pub unsafe fn find<'a, T: vk::TaggedStructure>(p_next: *const c_void) -> Option<&'a T> {
    // SAFETY: A structure's tag gives its type.
    unsafe { chain(p_next).find(|&it| (*it).s_type == T::STRUCTURE_TYPE).map(|it| &*it.cast()) }
}

/// Whether a create info's list of extensions has this one.
///
/// # Safety
/// `names` points to `count` strings.
pub unsafe fn lists(names: *const *const c_char, count: u32, extension: &CStr) -> bool {
    // SAFETY: The caller's promise.
    (0..count as usize).any(|index| unsafe { CStr::from_ptr(*names.add(index)) } == extension)
}

/// Gives a function that the loader found its true type.
///
/// # Safety
/// `F` is the type of pointer to that function.
pub unsafe fn typed<F>(function: vk::PFN_vkVoidFunction) -> Option<F> {
    // SAFETY: The caller's promise.
    function.map(|function| unsafe { mem::transmute_copy(&function) })
}

/// One of the layer's functions as the loader takes it, checked against its Vulkan type.
macro_rules! untyped {
    ($function:path as $pfn:ty) => {
        // SAFETY: Whoever asked for the function by name casts it back to the same type.
        Some(unsafe { std::mem::transmute::<$pfn, unsafe extern "system" fn()>($function) })
    };
}
pub(crate) use untyped;

/// The layer's state for each live instance, or for each live device.
///
/// A dispatchable handle points to a word that the loader sets. An instance shares its value with
/// its physical devices, and a device with its queues, so that word is the key.
pub struct Registry<T>(RwLock<Vec<(usize, Box<T>)>>);

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(Vec::new()))
    }

    /// # Safety
    /// `handle` is a live dispatchable handle.
    pub unsafe fn insert(&self, handle: impl Handle, state: T) {
        // SAFETY: The caller's promise.
        let entry = (unsafe { key(handle) }, Box::new(state));
        self.0.write().unwrap_or_else(PoisonError::into_inner).push(entry);
    }

    /// No lock stays held, since the call that follows may wait long for the GPU.
    ///
    /// # Safety
    /// `handle` is a dispatchable handle that stays live for `'a`.
    pub unsafe fn get<'a>(&self, handle: impl Handle) -> Option<&'a T> {
        // SAFETY: The caller's promise.
        let key = unsafe { key(handle) };
        let entries = self.0.read().unwrap_or_else(PoisonError::into_inner);
        // A device that was never destroyed may have left its key to a newer one.
        let (_, state) = entries.iter().rfind(|entry| entry.0 == key)?;
        // SAFETY: The box stays where it is until the handle is destroyed.
        Some(unsafe { &*std::ptr::from_ref::<T>(state) })
    }

    /// # Safety
    /// `handle` is a live dispatchable handle that no other thread is using.
    pub unsafe fn remove(&self, handle: impl Handle) -> Option<Box<T>> {
        // SAFETY: The caller's promise.
        let key = unsafe { key(handle) };
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let index = entries.iter().rposition(|entry| entry.0 == key)?;
        Some(entries.remove(index).1)
    }
}

/// # Safety
/// `handle` is a live dispatchable handle, or null.
unsafe fn key(handle: impl Handle) -> usize {
    // SAFETY: The caller's promise.
    unsafe { (handle.as_raw() as *const usize).as_ref() }.copied().unwrap_or(0)
}
