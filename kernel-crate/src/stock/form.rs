//! What the host's cost function knows of a kernel, read from its parts.

use tilewright_layout::{Count, StaticShape};

use crate::gemm::{InTeams, MultiplyAdds, Promoting, TensorCores, Tiling};

/// How a kernel multiplies.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// A block's extents along M, N and K.
    pub tile: [usize; 3],
    /// The instruction.
    pub arithmetic: Arithmetic,
    /// The tiles that a block works on at once.
    pub teams: usize,
}

/// The instruction that multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Arithmetic {
    Wgmma,
    MmaSync,
    MultiplyAdd,
}

/// A kernel, a main loop, or a pair of a tiling and an engine.
pub trait Formed {
    /// Its form.
    const FORM: Form;
}

pub(super) const fn form<T: Tiling>(arithmetic: Arithmetic, teams: usize) -> Form {
    Form {
        tile: [T::M::SIZE, T::N::SIZE, T::K::SIZE],
        arithmetic,
        teams,
    }
}

impl<T: Tiling, A, B, Teams: Count> Formed for InTeams<T, A, B, Teams> {
    const FORM: Form = form::<T>(Arithmetic::Wgmma, Teams::COUNT);
}

impl<T: Tiling, A, B, Width> Formed for Promoting<T, A, B, Width> {
    const FORM: Form = form::<T>(Arithmetic::Wgmma, 1);
}

impl<T: Tiling, E, WarpTile, const FOR_HOPPER: bool> Formed
    for (T, TensorCores<E, WarpTile, FOR_HOPPER>)
{
    const FORM: Form = form::<T>(Arithmetic::MmaSync, 1);
}

impl<T: Tiling, E, V> Formed for (T, MultiplyAdds<E, V>) {
    const FORM: Form = form::<T>(Arithmetic::MultiplyAdd, 1);
}

/// A row of a table: a kernel, and the part of it that is [`Formed`].
pub trait Row {
    /// The generic kernel with its parameters.
    type Kernel;
    /// What tells its form.
    type Formed;
}

impl<Kernel, Formed> Row for (Kernel, Formed) {
    type Kernel = Kernel;
    type Formed = Formed;
}
