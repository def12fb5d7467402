//! Which widths a file of text is read for.

/// A column that can be read at one of these has that width, with leading zeros lost if need be.
pub const USUAL_WIDTHS: [u32; 3] = [64, 128, 256];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Widths {
    Usual,
    /// This other one, which the caller has named.
    Named(u32),
    /// Any other, which the values must show by their length.
    Shown,
}

impl Widths {
    pub fn for_bits(bits: u32) -> Self {
        if USUAL_WIDTHS.contains(&bits) { Self::Usual } else { Self::Named(bits) }
    }

    pub fn admit(self, bits: usize) -> bool {
        let is_usual = USUAL_WIDTHS.iter().any(|&usual| usual as usize == bits);
        match self {
            Self::Usual => is_usual,
            Self::Named(named) => bits == named as usize,
            Self::Shown => !is_usual && crate::Width::checked(bits as u64).is_some(),
        }
    }

    /// A digit for each bit, and a prefix.
    pub fn longest_cell(self) -> usize {
        4 + if self == Self::Usual { 256 } else { 4096 }
    }

    /// Whether hex of so many digits is rather a narrower fingerprint than one that lost its zeros.
    /// The usual widths lie far apart, but the others only a byte.
    pub fn is_narrower_hex(self, digits: usize) -> bool {
        matches!(self, Self::Named(bits) if digits >= 8 && digits + 2 <= bits as usize / 4)
    }
}
