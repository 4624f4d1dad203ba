//! What the value of an expression depends on.

use std::ops::{BitOr, BitOrAssign};

/// A set of the inputs that an expression can depend on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Needs(u8);

impl Needs {
    pub const CR: Self = Self(1);
    pub const CHILDREN: Self = Self(1 << 1);
    pub const EVENTS: Self = Self(1 << 2);
    pub const CROSS: Self = Self(1 << 3);
    pub const EXTERNAL: Self = Self(1 << 4);
    pub const CLOCK: Self = Self(1 << 5);
    pub const RANDOM: Self = Self(1 << 6);
    /// All that someone other than the Katalog's author can influence.
    pub const UNTRUSTED: Self = Self(0b1_1111);

    pub fn is_within(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }

    pub fn any_of(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Needs {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Needs {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
