//! Where the products of a convolution leave their sums, and how C and the bias reach them.

use super::array::{Array, Comb, IMAGE_ORDER};
use super::builder::{Builder, packed};
use super::copies::Transfer;
use crate::ops::job::Target;
use crate::ops::route::Stage;
use crate::ops::view::Matrices;
use crate::{Error, Result};

/// Some pixels or taps of the result, and the memory that stands for them.
pub(super) type Link = ([Comb; 3], Array);

impl Builder<'_> {
    /// For a part of the result: in place if that is a batch of matrices.
    pub(super) fn target(
        &mut self,
        combs: [Comb; 3],
        as_matrices: impl Fn(&Array) -> Option<Matrices>,
        order: [usize; 6],
    ) -> Result<Target> {
        let result = self.convolution.result().combed(combs);
        let of_addend = |addend: &Array| as_matrices(&addend.combed(combs));
        let Some(d) = as_matrices(&result).filter(|_| !self.has_gaps) else {
            let sums = self.scratch(result.packed(result.shape, order));
            return self.target_apart(packed(as_matrices(&sums)), &[(combs, sums)], of_addend);
        };
        self.with_addends(d, of_addend, |_| (d, vec![(combs, result)]))
    }

    /// In the workspace, from which it is copied to the result at the end.
    pub(super) fn target_apart(
        &mut self,
        d: Matrices,
        links: &[Link],
        of_addend: impl Fn(&Array) -> Option<Matrices>,
    ) -> Result<Target> {
        let result = self.convolution.result();
        let verb = if result.is_channels_first() {
            "transposed"
        } else {
            "copied"
        };
        self.route
            .note(format_args!("the result {verb} from the workspace"));
        for &(combs, from) in links {
            let to = result.combed(combs);
            self.last.push(Stage::Transfer(Transfer::Copy { from, to }));
        }
        self.with_addends(d, of_addend, |_| (d, links.to_vec()))
    }

    /// For a phase of an image's gradient, which is stored in place.
    pub(super) fn target_by_pixels(&mut self, combs: [Comb; 3]) -> Result<Target> {
        let result = self.convolution.result().combed(combs);
        let dense = result.packed(result.shape, IMAGE_ORDER);
        let d = Matrices {
            address: result.address,
            ..packed(dense.by_pixels())
        };
        // The gaps between phases are filled first, which would spoil an addend that is the result.
        let convolution = self.convolution;
        let of_addend = |addend: &Array| {
            let is_apart = addend.address != convolution.result().address;
            addend.combed(combs).by_pixels().filter(|_| is_apart)
        };
        let target = self.with_addends(d, of_addend, |builder| {
            let copy = builder.scratch(dense);
            (packed(copy.by_pixels()), vec![(combs, copy)])
        })?;
        Ok(Target {
            pixels: Some(result.stencil(result.pointwise())),
            ..target
        })
    }

    /// One addend that is no batch of matrices is first copied to the place that `room` gives.
    fn with_addends(
        &mut self,
        d: Matrices,
        of_addend: impl Fn(&Array) -> Option<Matrices>,
        room: impl FnOnce(&mut Self) -> (Matrices, Vec<Link>),
    ) -> Result<Target> {
        let (addends, mut room) = ([self.convolution.c, self.convolution.bias], Some(room));
        let mut found =
            addends.map(|addend| addend.map_or(Some(d.absent()), |own| of_addend(&own)));
        for (index, addend) in addends.into_iter().enumerate() {
            let Some(addend) = addend.filter(|_| found[index].is_none()) else {
                continue;
            };
            let (place, links) = room.take().ok_or(Error::Addends)?(self);
            if found[1 - index]
                .is_some_and(|other| !other.is_absent() && other.address == place.address)
            {
                return Err(Error::Addends);
            }
            for (combs, to) in links {
                let from = addend.combed(combs);
                self.route
                    .stages
                    .push(Stage::Transfer(Transfer::Copy { from, to }));
            }
            found[index] = Some(place);
        }
        let [c, bias] = found.map(packed);
        Ok(self.convolution.finish.with(d, c, bias))
    }
}
