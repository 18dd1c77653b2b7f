//! Matrix products.

use tilewright_device::prelude::*;
use tilewright_device::{
    ByRows, Panels, WarpgroupProduct, WgmmaElement, WgmmaWidth, collective_ptx,
};
use tilewright_layout::StaticExtent;

#[kernel(arch = "sm_90a", threads = 128)]
pub fn whole<T: WgmmaElement, N: WgmmaWidth, K: StaticExtent>(
    a: Matrix<T>,
    b: Matrix<T>,
    d: MatrixMut<T::Accumulator>,
    #[shared] mut tiles: (
        LdsTile<T, Panels<T, (Const<64>, K), ByRows>>,
        LdsTile<T, Panels<T, (N, K), ByRows>>,
    ),
) {
    Const::<128>::copy(&a.tile::<(Const<64>, K)>((0, 0)), &mut tiles.0);
    Const::<128>::copy(&b.tile::<(N, K)>((0, 0)), &mut tiles.1);
    unsafe { collective_ptx!("fence.proxy.async.shared::cta;") };
    sync_threads();
    let mut product = WarpgroupProduct::new();
    product.add(&tiles, |sums, (a, b)| sums.gemm(a, b));
    product
        .finish()
        .store(&mut d.tile::<(Const<64>, N)>((0, 0)));
}

instantiate! {
    pub whole_i8 = whole<i8, Const<48>, Const<64>>;
    pub whole_tf32 = whole<f32, Const<16>, Const<16>>;
}
