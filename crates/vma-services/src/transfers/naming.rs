//! Finds the resource that a region names, which may have moved since the user last looked.

#![forbid(unsafe_code)]

use ash::vk::{self, ImageLayout as Layout};

use super::pieces::HoldBack;
use super::{BufferRegion, ImageRegion, RegionFlags, Transfers};
use crate::managed::{Found, Resized, ResourceName, wrong_kind};
use crate::resource::Blueprint;
use crate::size::Size;
use vma_host::{Result, failure, misuse};

pub trait Region: Copy {
    fn name(&self) -> ResourceName;

    /// The same region, of the resource as it is now, with all that the user has left to its record.
    fn of(&self, found: Found) -> Result<Self>;
}

impl Region for BufferRegion {
    #[inline(always)]
    fn name(&self) -> ResourceName {
        match self.memory {
            Some((allocation, _)) if self.buffer == vk::Buffer::null() => {
                ResourceName::Allocation(allocation)
            }
            _ => ResourceName::Described(self.buffer.into()),
        }
    }

    fn of(&self, found: Found) -> Result<Self> {
        let mut region =
            Self { buffer: found.handles.buffer, flags: self.flags.of(&found), ..*self };
        if let Some(Resized { size: Size::Bytes(bytes), .. }) = found.resized {
            region.buffer_size = bytes;
        }
        match found.blueprint {
            None => {}
            Some(Blueprint::Buffer(info)) => {
                region.buffer_size = info.size;
                region
                    .flags
                    .set(RegionFlags::CONCURRENT, info.sharing_mode == vk::SharingMode::CONCURRENT);
            }
            Some(Blueprint::Image(..)) => return Err(wrong_kind()),
        }
        Ok(region)
    }
}

impl Region for ImageRegion<'_> {
    fn name(&self) -> ResourceName {
        self.managed.unwrap_or(ResourceName::Described(self.image.into()))
    }

    fn of(&self, found: Found) -> Result<Self> {
        let mut region = Self { image: found.handles.image, flags: self.flags.of(&found), ..*self };
        if let Some(Resized { size: Size::Texels(extent, levels), levels_gained }) = found.resized {
            region.info = region.info.extent(extent).mip_levels(levels);
            region.level = self.level.checked_add_signed(levels_gained).ok_or_else(|| {
                misuse!(
                    ERROR_INITIALIZATION_FAILED,
                    "the region names the image by its handle from before a resize, and that \
                     resize has dropped what was its level {level}",
                    level = self.level
                )
            })?;
        }
        match found.blueprint {
            None => {}
            // Whether the old or the new number is meant would depend on who is quicker.
            Some(Blueprint::Image(..)) if found.is_size_in_doubt => {
                return Err(failure!(
                    ERROR_INITIALIZATION_FAILED,
                    "the region names by its allocation an image that is waiting to be resized, so \
                     the number of its level is about to change; give the VkImage, or try again \
                     when vmaxDefragment has moved it"
                ));
            }
            Some(Blueprint::Image(info, resting)) => {
                let or_resting =
                    |layout| if layout == Layout::UNDEFINED { resting } else { layout };
                (region.info, region.new_layout) = (info, or_resting(self.new_layout));
                if !self.flags.contains(RegionFlags::DISCARD) {
                    region.old_layout = or_resting(self.old_layout);
                }
            }
            Some(Blueprint::Buffer(_)) => return Err(wrong_kind()),
        }
        Ok(region)
    }
}

impl RegionFlags {
    /// The user knows of their own commands, but a move's copy would land on top of a direct write.
    fn of(self, found: &Found) -> Self {
        if found.is_moving { self - Self::IDLE } else { self }
    }
}

impl Transfers {
    /// Runs `transfer` on the region as it is now, and keeps the resource from moving meanwhile.
    /// It is also told whether its jobs must wait for a move.
    #[inline(always)]
    pub(super) fn with_region<R: Region>(
        &self,
        region: &R,
        transfer: impl Fn(&R, bool) -> Result,
    ) -> Result {
        let (registry, name) = (self.timeline.registry(), region.name());
        if matches!(name, ResourceName::Described(_)) && !registry.may_have_moves() {
            return transfer(region, false);
        }
        registry.access(name, self.queue_order, |found| {
            let must_wait = found.must_wait;
            transfer(&region.of(found)?, must_wait)
        })
    }

    /// What an upload has to hold back because of its flags, or because it `must_wait` for a move.
    #[inline(always)]
    pub(super) fn hold_back_for(&self, flags: RegionFlags, must_wait: bool) -> HoldBack {
        match (flags.contains(RegionFlags::LASTING_DATA) && self.queue.is_none(), must_wait) {
            (true, _) => HoldBack::AllWithoutData,
            (false, true) => HoldBack::All,
            (false, false) => HoldBack::Nothing,
        }
    }
}
