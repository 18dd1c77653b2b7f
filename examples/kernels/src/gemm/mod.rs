//! D = A·Bᵀ in five steps, for A of shape (M, K) and B of shape (N, K).
//!
//! Each takes any M and N. From the second step on, launch a block for each `Tile` of D.

pub mod naive;
pub mod registers;
pub mod shared;
pub mod specialised;
pub mod tensor_cores;
