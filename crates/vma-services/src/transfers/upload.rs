//! Uploads into resources that exist.

use ash::vk;

use super::checks::CheckedRegion;
use super::job::{BufferCopy, Flow, ImageCopy, Work};
use super::pieces::{HoldBack, Pieces};
use super::{BufferRegion, ImageRegion, Pixels, RegionFlags, Transfers};
use crate::image::can_enter;
use vma_host::sync::Relaxed;
use vma_host::{Result, misuse};

impl Transfers {
    /// Refuses `data` that is not as long as the region.
    ///
    /// # Safety
    /// The region must be [valid](BufferRegion#safety). With [`RegionFlags::LASTING_DATA`], the data
    /// must stay, unchanged, for as long as the transfer is pending.
    #[inline]
    pub unsafe fn upload_buffer(&self, region: &BufferRegion, data: &[u8]) -> Result {
        self.with_region(region, |region, must_wait| {
            self.upload_in_place(region, data, self.hold_back_for(region.flags, must_wait), false)
        })
    }

    /// [`Self::upload_buffer`] for a buffer that cannot move meanwhile. If it `is_new`, its
    /// allocation has just been made and holds nothing else.
    #[inline]
    pub(super) fn upload_in_place(
        &self,
        region: &BufferRegion,
        data: &[u8],
        hold_back: HoldBack,
        is_new: bool,
    ) -> Result {
        let copy = self.check_buffer(region, Flow::Upload)?;
        if data.len() as u64 != region.size {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the data has {given} bytes, but the region has {size}",
                given = data.len(),
                size = region.size
            ));
        }
        if self.write_directly(region, copy, data, is_new) {
            return Ok(());
        }
        Pieces::upload(self, region.size, hold_back, |limit, take| {
            // Any thread may record the receipt of a hand-over, so that of pieces follows the last.
            let hands_over_after = copy.changes_owner && region.size > limit;
            let mut piece =
                BufferCopy { changes_owner: copy.changes_owner && !hands_over_after, ..copy };
            for bytes in data.chunks(limit as usize) {
                piece.size = bytes.len() as u64;
                take(Work::Buffer(piece), Some(bytes.into()))?;
                piece.offset += piece.size;
            }
            if hands_over_after {
                take(Work::Buffer(copy), None)?;
            }
            Ok(())
        })
    }

    /// # Safety
    /// The region must be [valid](ImageRegion#safety). With [`RegionFlags::LASTING_DATA`], the texels
    /// must stay, unchanged, for as long as the transfer is pending.
    pub unsafe fn upload_image(&self, region: &ImageRegion, pixels: Pixels) -> Result {
        self.with_region(region, |region, must_wait| {
            let levels = [self.check_image(region, Flow::Upload)?];
            let on_host =
                region.flags.contains(RegionFlags::IDLE) && self.allows_host_copy(&region.info);
            let hold_back = self.hold_back_for(region.flags, must_wait);
            self.upload_levels(&levels, pixels, pixels.check(&levels)?, on_host, hold_back)
        })
    }

    /// Uploads several levels of an image, whose texels follow each other. `bytes` is what
    /// [`Pixels::check`] has returned for them.
    pub(super) fn upload_levels(
        &self,
        levels: &[CheckedRegion],
        pixels: Pixels,
        bytes: u64,
        try_host_copy: bool,
        hold_back: HoldBack,
    ) -> Result {
        if try_host_copy && self.copy_on_host(levels, pixels) {
            self.counters.host_copied.fetch_add(bytes, Relaxed);
            return Ok(());
        }
        // No barrier leads back to such a layout, so the call could not be repeated after a piece.
        let is_one_way = |layout| layout != vk::ImageLayout::UNDEFINED && !can_enter(layout);
        let hold_back = match levels[0].transitions.before {
            _ if hold_back != HoldBack::Nothing => hold_back,
            Some(layout) if is_one_way(layout) => HoldBack::All,
            _ if levels.len() > 1 && self.receiver.is_some() => HoldBack::HandOver,
            _ => HoldBack::Nothing,
        };
        Pieces::upload(self, bytes, hold_back, |limit, take| {
            let mut pixels = pixels;
            for checked in levels {
                let mut left: u64 = checked.parts().map(|part| part.bytes()).sum();
                let mut is_first = true;
                for part in checked.parts() {
                    let rows = pixels.take(part)?;
                    for piece in part.pieces(limit, self.family.granularity) {
                        left -= piece.bytes();
                        let transitions = checked.transitions.of_piece(is_first, left == 0);
                        let work = Work::Image(ImageCopy { transitions, part: piece });
                        take(work, Some(rows.source(piece)))?;
                        is_first = false;
                    }
                }
            }
            Ok(())
        })
    }
}
