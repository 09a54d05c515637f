//! Names Vulkan objects for debuggers.

use core::ffi::CStr;

use ash::vk;

use super::Device;

/// A Vulkan object of any type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Object {
    pub kind: vk::ObjectType,
    pub handle: u64,
}

impl Object {
    #[inline(always)]
    pub fn of<H: vk::Handle>(handle: H) -> Self {
        Self { kind: H::TYPE, handle: handle.as_raw() }
    }
}

/// `vkSetDebugUtilsObjectNameEXT`, and its device.
#[derive(Clone, Copy)]
pub struct Namer {
    device: vk::Device,
    set_name: vk::PFN_vkSetDebugUtilsObjectNameEXT,
}

impl Device {
    /// `None` unless `VK_EXT_debug_utils` is enabled.
    pub fn namer(&self) -> Option<Namer> {
        // SAFETY: the field has the type of the function of this name.
        let set_name = unsafe { self.find_function("vkSetDebugUtilsObjectNameEXT") }?;
        Some(Namer { device: self.handle, set_name })
    }
}

impl Namer {
    /// Gives `object` a name, or takes its name away.
    ///
    /// # Safety
    /// `object` must be a live one of the device, that no other thread is naming or destroying.
    pub unsafe fn set_name(self, object: Object, name: Option<&CStr>) {
        let info = vk::DebugUtilsObjectNameInfoEXT {
            object_type: object.kind,
            object_handle: object.handle,
            // Vulkan's first versions of the extension allowed no null.
            p_object_name: name.unwrap_or_default().as_ptr(),
            ..Default::default()
        };
        // SAFETY: the caller promises a live object that no other thread names.
        // A name that a debugger has no room for harms nobody.
        let _ = unsafe { (self.set_name)(self.device, &info) };
    }
}
