//! Attention. A name gives the main loop, the type and the largest head.

use tilewright_device::instantiate;
use tilewright_layout::{bf16, f16, shape};

use crate::attention::{multistage_attention, warpgroup_attention};
use crate::gemm::Tiles;

macro_rules! instances {
    ($($name:ident = $kernel:ident { $($queries:literal, $keys:literal, $size:literal;)* })*) => {
        pastey::paste! {
            instantiate! {$($(
                /// A stock kernel.
                pub [<$name _f16_ $size>] = $kernel<f16, Tiles<shape!($queries, $keys, $size), 2>>;
                /// A stock kernel.
                pub [<$name _bf16_ $size>] = $kernel<bf16, Tiles<shape!($queries, $keys, $size), 2>>;
            )*)*}

            /// Each kernel's name, with the queries of a block, the keys of a step and the size of a head.
            pub const TILES: &[(&str, [usize; 3])] = &[$($(
                (stringify!([<$name _f16_ $size>]), [$queries, $keys, $size]),
                (stringify!([<$name _bf16_ $size>]), [$queries, $keys, $size]),
            )*)*];
        }
    };
}

// The queries of a block, the keys of a step, and the size of a head.
instances! {
    attention_hopper = warpgroup_attention {
        // Small heads have the most exponentials for each product, which a third consumer hides.
        192, 96, 64;
        128, 128, 128;
        128, 64, 256;
    }
    // Each fits in the 99 KiB of shared memory that sm_86 and sm_89 give a block.
    attention_multistage = multistage_attention {
        128, 64, 64;
        64, 64, 128;
        64, 32, 256;
    }
}
