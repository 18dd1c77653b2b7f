//! Whether two strided tensors may share memory.

/// Where a tensor's elements lie.
pub(crate) struct Footprint<'a> {
    pub(crate) address: u64,
    pub(crate) element_bytes: usize,
    pub(crate) shape: &'a [usize],
    pub(crate) strides: &'a [usize],
}

impl Footprint<'_> {
    /// The extent and the stride in bytes of each axis that has several positions.
    pub(crate) fn axes(&self) -> impl Iterator<Item = (u64, u64)> {
        let axes = self
            .shape
            .iter()
            .zip(self.strides)
            .filter(|(extent, _)| **extent > 1);
        axes.map(|(&extent, &stride)| (extent as u64, (stride * self.element_bytes) as u64))
    }

    /// The bytes from its start to its end, counting only axes whose stride `pitch` does not divide.
    fn reach(&self, pitch: Option<u64>) -> u64 {
        let axes = self
            .axes()
            .filter(|(_, stride)| pitch.is_none_or(|pitch| stride % pitch != 0));
        self.element_bytes as u64
            + axes
                .map(|(extent, stride)| (extent - 1) * stride)
                .sum::<u64>()
    }

    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        let (low, high) = if self.address <= other.address {
            (self, other)
        } else {
            (other, self)
        };
        let distance = high.address - low.address;
        if low.shape.contains(&0) || high.shape.contains(&0) || distance >= low.reach(None) {
            return false;
        }
        // Blocks of one matrix interleave, but keep to different parts of each line.
        let pitches = low
            .axes()
            .chain(high.axes())
            .map(|(_, stride)| stride)
            .filter(|&stride| stride > 0);
        !pitches.into_iter().any(|pitch| {
            let start = distance % pitch;
            low.reach(Some(pitch)) <= start && start + high.reach(Some(pitch)) <= pitch
        })
    }
}
