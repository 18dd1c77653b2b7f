//! The families of stock kernels.

use std::fmt;

use tilewright_layout::launch::Arch;

/// A family of kernels. A [`Plan`](crate::Plan) says which was chosen, and a caller may insist on one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// `wgmma` on tiles of 128 rows or more, with persistent blocks.
    Hopper,
    /// [`Hopper`](Self::Hopper) in clusters of two blocks, which share their loads of B by multicast.
    HopperCluster,
    /// [`Hopper`](Self::Hopper) on smaller tiles, where one operand may have any strides.
    HopperSmall,
    /// `cp.async` of 16-byte vectors, into `mma.sync` or plain multiply-adds.
    Multistage,
    /// The same main loop, over operands of any strides and alignment.
    Flexible,
    /// Multiply-adds over a box of the image in shared memory, for depthwise convolutions and small groups.
    Direct,
}

impl Algorithm {
    /// Every algorithm.
    pub const ALL: &[Self] = &[
        Self::Hopper,
        Self::HopperCluster,
        Self::HopperSmall,
        Self::Multistage,
        Self::Flexible,
        Self::Direct,
    ];

    /// Its name on the command line.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Hopper => "hopper",
            Self::HopperCluster => "hopper-cluster",
            Self::HopperSmall => "hopper-small",
            Self::Multistage => "multistage",
            Self::Flexible => "flexible",
            Self::Direct => "direct",
        }
    }

    /// The architecture that it needs.
    pub const fn arch(self) -> Arch {
        match self {
            Self::Hopper | Self::HopperCluster | Self::HopperSmall => Arch::Sm90a,
            Self::Multistage | Self::Flexible | Self::Direct => Arch::Sm80,
        }
    }

    pub(crate) const fn needs(self) -> &'static str {
        match self {
            Self::Hopper => {
                "it needs f16 or bf16 whose lines start at multiples of 16 bytes, or such lines along K of tf32 or i8; a convolution needs channels that are such lines, and a filter's gradient f16 or bf16"
            }
            Self::HopperSmall => {
                "it needs what `hopper` takes, or f16 or bf16 of which one operand has such lines; a convolution needs f16 or bf16, and a filter's gradient a stride and a padding that TMA takes"
            }
            Self::HopperCluster => {
                "it needs f16 or bf16 matrices that `hopper` takes, in an even number of 128-row tiles, and takes no convolution that is not a plain product"
            }
            Self::Multistage => {
                "it needs a real type whose lines are whole, aligned vectors of 16 bytes"
            }
            Self::Flexible => {
                "it takes every product, and every convolution but a filter's gradient"
            }
            Self::Direct => {
                "it takes only convolutions, with a result whose channels are evenly spaced"
            }
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
