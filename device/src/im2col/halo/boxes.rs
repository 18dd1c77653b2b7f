//! The host's choice of how much of a grouped convolution a block holds at once.

use tilewright_layout::gcd;

use super::{GRADIENT_ROWS, LANES, PIXELS, SHARED_BYTES, THREADS};
use crate::Stencil;

/// The bytes of a pixel that span all the banks of shared memory, and a cache line.
const LINE: usize = 128;

/// The channels that a thread takes at once, and how many of its filters share them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pattern {
    Depthwise,
    /// One channel and two filters in a group.
    Doubling,
    /// Two channels and one filter, which is the input's gradient of the above.
    Halving,
    /// Four channels and four filters.
    Fours,
    /// Multiples of four channels and of eight filters.
    Eights,
    /// Each filter loads its own channel.
    Any,
}

impl Pattern {
    fn of(channels: usize, filters: usize) -> Self {
        match (channels, filters) {
            (1, 1) => Self::Depthwise,
            (1, 2) => Self::Doubling,
            (2, 1) => Self::Halving,
            (4, 4) => Self::Fours,
            (1.., _) if channels.is_multiple_of(4) && filters.is_multiple_of(LANES) => Self::Eights,
            _ => Self::Any,
        }
    }

    /// A kernel tests bits, since comparisons would become a jump through a table.
    pub(super) const fn bit(self) -> u32 {
        1 << self as u32
    }

    /// The channels of a group in one load, and the elements of that load.
    pub(super) const fn load(self) -> (usize, usize) {
        match self {
            Self::Depthwise => (1, 8),
            Self::Doubling => (1, 4),
            Self::Halving => (2, 16),
            Self::Fours => (4, 8),
            Self::Eights => (4, 4),
            Self::Any => (1, 1),
        }
    }
}

/// A block's share: a box of pixels, a box of columns, and a run of the filters of all groups.
#[derive(Clone, Copy, Debug)]
pub(super) struct Boxes {
    pub(super) stencil: Stencil,
    /// Those of a group.
    pub(super) filters: usize,
    pub(super) element_bytes: usize,
    /// Whether the sums run over the pixels.
    pub(super) is_gradient: bool,
    pub(super) pattern: Pattern,
    /// The filters in a run.
    pub(super) lanes: usize,
    /// The extents of the box of pixels (width, height, depth, images), and of the box of columns
    /// (channels, width, height, depth).
    pub(super) sizes: [[usize; 4]; 2],
}

impl Boxes {
    /// Those with the least [`cost`](Self::cost).
    pub(super) fn new(
        stencil: Stencil,
        filters: usize,
        element_bytes: usize,
        is_gradient: bool,
    ) -> Self {
        let pattern = Pattern::of(stencil.shape[4], filters);
        let channels = pattern.load().0;
        let least = Self {
            stencil,
            filters,
            element_bytes,
            is_gradient,
            pattern,
            lanes: LANES,
            sizes: [[1; 4], [channels, 1, 1, 1]],
        };
        let mut best = (least.cost(), least);
        let all = filters.saturating_mul(stencil.shape[5]);
        let widest = (all.clamp(LANES, LINE / element_bytes)).next_power_of_two();
        let mut columns = least.extents()[1].map(|extent| extent.max(1));
        loop {
            for lanes in [widest, widest / 2, widest / 4, widest / 8] {
                if lanes >= LANES {
                    let sizes = [[1; 4], columns];
                    Self {
                        lanes,
                        sizes,
                        ..least
                    }
                    .grow(0, &mut best);
                }
            }
            // The slowest digit is cut first, and the channels last.
            match (0..4).rfind(|&digit| columns[digit] > least.sizes[1][digit]) {
                Some(0) => columns[0] = columns[0].div_ceil(2).next_multiple_of(channels),
                Some(digit) => columns[digit] = columns[digit].div_ceil(2),
                None => return best.1,
            }
        }
    }

    /// Tries each size that fits, for the pixels' digits from this one on.
    fn grow(mut self, digit: usize, best: &mut (f64, Self)) {
        let extent = self.extents()[0][digit].max(1);
        for most in (0..).map(|power| 1 << power) {
            self.sizes[0][digit] = extent.div_ceil(extent.div_ceil(most));
            if !self.fits() {
                return;
            } else if digit < 3 {
                self.grow(digit + 1, best);
            } else if self.cost() < best.0 {
                *best = (self.cost(), self);
            }
            if most >= extent {
                return;
            }
        }
    }

    fn fits(&self) -> bool {
        self.sets() <= self.slots() && self.shared_bytes()[2] <= SHARED_BYTES
    }

    /// A rough count of threads' instructions for the whole problem, with a byte's trip as several.
    fn cost(&self) -> f64 {
        const STEP: usize = 200 * THREADS;
        let (kept, summed) = (self.kept(), 1 - self.kept());
        // A short piece of a pixel wastes sectors. In a gradient, it also makes taps share banks.
        let waste = if self.is_gradient { 32 } else { 16 };
        let trip = |bytes: usize| 5 * (bytes + waste);
        let other = match (self.is_gradient, self.count(summed)) {
            (true, _) => trip(self.lanes * self.element_bytes),
            // Filters stay in shared memory if they are whole, and else come an element at a time.
            (false, 1) => 0,
            (false, _) => 20 * self.lanes,
        };
        let copies = product(self.halo()) * trip(self.pixel_bytes()) + self.size(summed) * other;
        let threads = (self.sets() * self.slices() * self.lanes / LANES).next_multiple_of(32);
        let terms = self.size(summed).div_ceil(self.slices());
        let products = threads * terms * self.rows() * LANES * 5 / 2;
        // Idle threads hide nobody's latency.
        let step = STEP + copies + products + products * THREADS / threads / 4;
        let pieces = self.runs() as f64 * self.count(kept) as f64;
        pieces * (STEP as f64 + self.count(summed) as f64 * step as f64)
    }

    /// The extents of the whole, in the order of [`sizes`](Self::sizes).
    pub(super) fn extents(&self) -> [[usize; 4]; 2] {
        let ([depth, height, width], shape) = (self.stencil.slides, self.stencil.shape);
        [
            [width.outputs, height.outputs, depth.outputs, shape[0]],
            [shape[4], width.taps, height.taps, depth.taps],
        ]
    }

    /// The side that the result keeps. The other is summed over.
    pub(super) fn kept(&self) -> usize {
        self.is_gradient.into()
    }

    pub(super) fn size(&self, side: usize) -> usize {
        product(self.sizes[side])
    }

    /// The boxes along each digit of a side.
    pub(super) fn counts(&self, side: usize) -> [usize; 4] {
        let extents = self.extents()[side];
        [0, 1, 2, 3].map(|digit| extents[digit].div_ceil(self.sizes[side][digit]))
    }

    pub(super) fn count(&self, side: usize) -> usize {
        product(self.counts(side))
    }

    pub(super) fn runs(&self) -> usize {
        (self.filters.saturating_mul(self.stencil.shape[5])).div_ceil(self.lanes)
    }

    /// The rows of the result that a thread sums.
    pub(super) fn rows(&self) -> usize {
        let channels = self.pattern.load().0;
        match self.is_gradient {
            true => GRADIENT_ROWS / channels * channels,
            false => PIXELS,
        }
    }

    /// The threads that have the same filters.
    fn slots(&self) -> usize {
        THREADS * LANES / self.lanes
    }

    /// Those of them that it takes to cover the kept box.
    pub(super) fn sets(&self) -> usize {
        self.size(self.kept()).div_ceil(self.rows())
    }

    /// The threads that share each sum. A filter has too few taps to keep a block busy otherwise.
    pub(super) fn slices(&self) -> usize {
        match self.is_gradient {
            true => (self.slots() / self.sets()).min(self.size(0)),
            false => 1,
        }
    }

    /// The groups that a run can touch.
    pub(super) fn groups(&self) -> usize {
        let filters = self.filters.max(1);
        if self.lanes.is_multiple_of(filters) || filters.is_multiple_of(self.lanes) {
            self.lanes.div_ceil(filters)
        } else {
            (self.lanes - 1) / filters + 2
        }
    }

    /// Along the width, the height or the depth: the image's positions between two of the halo, and
    /// the halo's between two outputs and between two taps. What no tap reads is left out if it can be.
    pub(super) fn spacing(&self, axis: usize) -> [usize; 3] {
        let slide = self.stencil.slides[2 - axis];
        let stride = slide.stride * usize::from(self.sizes[0][axis] > 1);
        let dilation = slide.dilation.unsigned_abs() * usize::from(self.sizes[1][axis + 1] > 1);
        let step = gcd(stride, dilation).max(1);
        [step, stride / step, dilation / step]
    }

    /// The extents of what the two boxes read of the images, in the order of the pixels' digits.
    pub(super) fn halo(&self) -> [usize; 4] {
        let mut halo = self.sizes[0];
        for (axis, extent) in halo[..3].iter_mut().enumerate() {
            let [_, stride, dilation] = self.spacing(axis);
            *extent = (*extent - 1) * stride + (self.sizes[1][axis + 1] - 1) * dilation + 1;
        }
        halo
    }

    /// The distance between the halo's pixels.
    pub(super) fn pixel_bytes(&self) -> usize {
        let bytes = (self.groups() * self.sizes[1][0] * self.element_bytes).next_multiple_of(16);
        // Threads that load two vectors each leave every other one to those at the next pixel.
        let is_padded = self.pattern.load().1 * self.element_bytes > 16;
        bytes + 16 * usize::from(is_padded)
    }

    /// Where the halo, the other operand and the table of the summed box end.
    pub(super) fn shared_bytes(&self) -> [usize; 3] {
        let terms = self.size(1 - self.kept());
        let halo = product(self.halo()).saturating_mul(self.pixel_bytes());
        let other = halo.saturating_add(terms * self.lanes * self.element_bytes);
        [halo, other, other.saturating_add(terms * size_of::<u32>())]
    }
}

pub(super) fn product(extents: [usize; 4]) -> usize {
    extents.into_iter().fold(1, usize::saturating_mul)
}
