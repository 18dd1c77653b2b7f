//! Softmax over keys that come a tile at a time.

use core::f32::consts::{LN_2, LOG2_E};

use tilewright_device::{Accumulator, BroadcastsTo, Distribution, Fragment, math};
use tilewright_layout::{Coordinates, Descriptor, StaticExtent, Strided};

use super::Mask;

/// The running softmax of some queries, whose one value each is spread as `Rows`.
///
/// Weights are relative to each query's highest score so far, so that none overflows.
pub struct Softmax<Rows: Distribution> {
    /// Scores are scaled to exponents of 2.
    scale: f32,
    mask: Mask,
    peak: Fragment<f32, Rows>,
    total: Fragment<f32, Rows>,
}

impl<Rows: Distribution> Softmax<Rows> {
    /// That of no keys yet. Each score will be multiplied by `scale`, which may have any sign.
    #[inline]
    pub fn new(scale: f32, mask: Mask) -> Self {
        Self {
            scale: scale * LOG2_E,
            mask,
            // Finite, so that a query that has seen no key never subtracts −∞ from −∞.
            peak: Fragment::splat(f32::MIN),
            total: Fragment::zeros(),
        }
    }

    /// Gives the weights of more keys, and the factor that brings earlier sums to the new peak.
    ///
    /// `pairs` is the tile of [`Mask::pairs`] that the scores stand for. The whole warp must call it together.
    #[inline(always)]
    pub fn add<L, Queries: StaticExtent, Keys: StaticExtent>(
        &mut self,
        mut scores: Fragment<f32, L>,
        pairs: &Coordinates<impl Descriptor<Shape = (Queries, Keys), Root = Strided>>,
    ) -> (Fragment<f32, L>, Fragment<f32, Rows>)
    where
        L: Accumulator<Rows = Rows, Tile = (Queries, Keys)>,
        Rows: BroadcastsTo<L>,
    {
        let (first_query, first_key) = pairs.origin();
        let keys_seen_by = |query| self.mask.keys_seen_by(query);
        let is_all_seen = first_key as u32 + Keys::SIZE as u32 <= keys_seen_by(first_query as u32);
        // Most tiles leave the scale to the exponent's multiply-add. Only a positive one keeps the peak in place.
        let mut scale = self.scale;
        if !(is_all_seen & (scale > 0.0)) {
            scores = (scores * scale).mask_rows(pairs, f32::NEG_INFINITY, keys_seen_by);
            scale = 1.0;
        }

        let peak =
            (scores.reduce_rows(f32::max) * scale).zip_map::<_, Rows, _>(&self.peak, f32::max);
        let decay = (self.peak - peak).map(math::exp2);
        let weights = scores.zip_map(&peak, |score, peak| {
            math::exp2(math::fma(score, scale, -peak))
        });
        self.peak = peak;
        self.total = self.total * decay + weights.reduce_rows(|a, b| a + b);
        (weights, decay)
    }

    /// What the weighted sums are multiplied by in the end. It is 0 for a query that saw no key.
    #[inline]
    pub fn normalizer(&self) -> Fragment<f32, Rows> {
        (self.total).map(|total| {
            if total == 0.0 {
                0.0
            } else {
                math::recip(total)
            }
        })
    }

    /// The natural logarithm of the sum of exp(scale·score), which is −∞ for a query that saw no key.
    #[inline]
    pub fn log_sum_exp(&self) -> Fragment<f32, Rows> {
        (self.peak + self.total.map(math::log2)) * LN_2
    }
}
