//! Triton's products on the stock kernels' tiles, which `generate.py` compiles to PTX.

use std::sync::{LazyLock, OnceLock};

use anyhow::Result;
use serde::Deserialize;
use tilewright::Arch;

use super::assembler::{Assembled, Block, assemble};

#[derive(Debug, Deserialize)]
pub(super) struct Product {
    pub(super) arch: String,
    pub(super) element_bytes: usize,
    pub(super) tile: [usize; 3],
    pub(super) warps: usize,
    /// Whether each of A and B is contiguous along K.
    pub(super) k_major: [bool; 2],
    shared_bytes: usize,
    #[serde(skip)]
    ptx: &'static str,
    /// A report assembles it for one architecture, however many kernels it stands beside.
    #[serde(skip)]
    assembled: OnceLock<Assembled>,
}

pub(super) static PRODUCTS: LazyLock<Vec<Product>> = LazyLock::new(|| {
    let modules = include_str!("kernels.ptx").split("// module ").skip(1);
    let product = |module: &'static str| {
        let (heading, ptx) = module.split_once('\n').expect("PTX follows a heading");
        Product {
            ptx,
            ..serde_json::from_str(heading).expect("generate.py wrote it")
        }
    };
    modules.map(product).collect()
});

impl Product {
    pub(super) fn assemble(&self, arch: Arch) -> Result<&Assembled> {
        if let Some(assembled) = self.assembled.get() {
            return Ok(assembled);
        }
        let block = Block {
            threads: 32 * self.warps,
            shared_bytes: self.shared_bytes,
        };
        let assembled = assemble(self.ptx, arch, block, Some((self.tile, self.element_bytes)))?;
        Ok(self.assembled.get_or_init(|| assembled))
    }
}
