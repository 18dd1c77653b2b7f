//! Which keys each query sees.

use tilewright_device::Argument;
use tilewright_layout::Coordinates;

/// Each query sees some of the first keys, and at least those that the query before it sees.
///
/// ```
/// use tilewright_kernels::attention::Mask;
///
/// let mask = Mask::causal(4, 2);
/// assert_eq!([0, 1, 2, 3].map(|query| mask.keys_seen_by(query)), [0, 0, 1, 2]);
/// ```
#[derive(Argument, Clone, Copy, Debug)]
pub struct Mask {
    queries: u32,
    keys: u32,
    /// The first query that sees every key.
    first_to_see_all: u32,
}

impl Mask {
    /// Every query sees every key.
    #[inline]
    pub const fn full(queries: u32, keys: u32) -> Self {
        Self {
            queries,
            keys,
            first_to_see_all: 0,
        }
    }

    /// The last query sees every key, and each one before it sees one fewer.
    #[inline]
    pub const fn causal(queries: u32, keys: u32) -> Self {
        Self {
            first_to_see_all: queries.saturating_sub(1),
            ..Self::full(queries, keys)
        }
    }

    /// The number of keys that a query sees. One past the last query sees them all.
    #[inline]
    pub const fn keys_seen_by(&self, query: u32) -> u32 {
        let hidden = self.first_to_see_all.saturating_sub(query);
        self.keys.saturating_sub(hidden)
    }

    /// The places of all the scores, as (query, key).
    ///
    /// # Panics
    /// In a kernel, if there are more than `i32::MAX` queries or keys.
    #[inline]
    pub fn pairs(&self) -> Coordinates {
        Coordinates::of_matrix((self.queries as usize, self.keys as usize))
    }
}
