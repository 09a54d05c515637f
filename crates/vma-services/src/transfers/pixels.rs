//! The user's texels, and where each row of them lies.

#![forbid(unsafe_code)]

use super::checks::CheckedRegion;
use super::host_data::HostData;
use super::part::Part;
use vma_host::{Result, misuse};

/// Texels for one or more parts, which follow each other.
#[derive(Clone, Copy)]
pub struct Pixels<'a> {
    pub bytes: &'a [u8],
    /// From one row of blocks to the next, and from one slice to the next. Zero means no gap.
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

/// The texels of one part, known to be all there.
pub struct Rows<'a> {
    pub bytes: &'a [u8],
    pub row_pitch: u64,
    pub slice_pitch: u64,
    pub part: Part,
}

impl<'a> Pixels<'a> {
    /// Checks that there are texels for all of `levels`, and returns their size without gaps.
    pub(super) fn check(mut self, levels: &[CheckedRegion]) -> Result<u64> {
        let parts = || levels.iter().flat_map(CheckedRegion::parts);
        if self.row_pitch | self.slice_pitch != 0 && parts().nth(1).is_some() {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "rowPitch and slicePitch must be 0 when the data has several mip levels or \
                 aspects, since one pitch cannot describe them all; or upload them one by one"
            ));
        }
        let needed = parts().map(|part| part.bytes()).fold(0, u64::saturating_add);
        self.check_size(needed)?;
        parts().try_for_each(|part| self.take(part).map(drop))?;
        Ok(needed)
    }

    /// Splits off the texels of the next part.
    pub(super) fn take(&mut self, part: Part) -> Result<Rows<'a>> {
        // The bytes from the start of the first of `count` units to the end of the last.
        let reach = |pitch: u64, count: u32, unit: u64| {
            pitch.saturating_mul(u64::from(count - 1)).saturating_add(unit)
        };
        let row = part.row_bytes();
        let row_pitch = if self.row_pitch == 0 { row } else { self.row_pitch };
        let slice = reach(row_pitch, part.rows(), row);
        let slice_pitch = match self.slice_pitch {
            0 => row_pitch.saturating_mul(part.rows().into()),
            pitch => pitch,
        };
        if row_pitch < row || slice_pitch < slice {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "rowPitch {row_pitch} or slicePitch {slice_pitch} is too small: a row takes {row} \
                 bytes, and a slice {slice}",
                row_pitch,
                slice_pitch,
                row,
                slice
            ));
        }
        let needed = reach(slice_pitch, part.slices(), slice);
        self.check_size(needed)?;
        let bytes;
        (bytes, self.bytes) = self.bytes.split_at(needed as usize);
        Ok(Rows { bytes, row_pitch, slice_pitch, part })
    }

    fn check_size(&self, needed: u64) -> Result {
        match self.bytes.len() as u64 {
            size if size >= needed => Ok(()),
            size => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the texels take {needed} bytes, but the data has only {size}",
                needed,
                size
            )),
        }
    }
}

impl Rows<'_> {
    /// Where a piece lies that [`Part::pieces`] has cut.
    pub fn source(&self, piece: Part) -> HostData {
        let first_row = u64::from((piece.start[1] - self.part.start[1]) / piece.block.height);
        let first_slice = u64::from((piece.start[2] - self.part.start[2]) / piece.block.depth);
        let Self { row_pitch, slice_pitch, .. } = *self;
        let start = first_slice * slice_pitch + first_row * row_pitch;
        HostData { first: self.bytes[start as usize..].as_ptr(), row_pitch, slice_pitch }
    }
}
