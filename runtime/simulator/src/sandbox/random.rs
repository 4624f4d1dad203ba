//! Random values that are the same for the same seed.

use sha2::{Digest, Sha256};

/// SHA-256 over a seed and a counter, since what is rendered may end up as a real password.
#[derive(Default)]
pub(super) struct Random {
    seed: Vec<u8>,
    counter: u64,
}

impl Random {
    pub fn from_seed(seed: &[u8]) -> Self {
        Self { seed: seed.to_vec(), counter: 0 }
    }

    pub fn fill(&mut self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(32) {
            self.counter += 1;
            let block = Sha256::digest([&self.seed[..], &self.counter.to_le_bytes()].concat());
            chunk.copy_from_slice(&block[..chunk.len()]);
        }
    }
}
