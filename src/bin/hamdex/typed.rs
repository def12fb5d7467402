//! From a width and a kind of id, known at run time, to the library's types.

use crate::output::Cell;

/// Evaluates `$body` with `$F` as the fingerprint type of `$bits` bits.
macro_rules! with_width {
    ($bits:expr, $F:ident => $body:expr) => {
        match $bits {
            64 => {
                type $F = u64;
                $body
            }
            128 => {
                type $F = u128;
                $body
            }
            _ => {
                type $F = [u8; 32];
                $body
            }
        }
    };
}

/// Evaluates `$body` with `$I` as the id type of the kind `$ids`.
macro_rules! with_ids {
    ($ids:expr, $I:ident => $body:expr) => {
        if $ids == hamdex::IdKind::Text {
            type $I = String;
            $body
        } else {
            type $I = u64;
            $body
        }
    };
}

/// Evaluates `$body` with `$view` as a snapshot of the index at `$path`, whatever its types.
macro_rules! with_snapshot {
    ($path:expr, $options:expr, $view:ident => $body:expr) => {{
        let info = hamdex::Info::read($path)?;
        $crate::typed::with_width!(info.bits, F => $crate::typed::with_ids!(info.ids, I => {
            let $view = hamdex::Index::<F, I>::open_read_only_with($path, $options)?.snapshot()?;
            $body
        }))
    }};
}

pub(crate) use {with_ids, with_snapshot, with_width};

/// An id as the command line reads and prints it.
pub trait CliId: hamdex::Id {
    fn parse(text: &str) -> Option<Self>;
    fn cell(&self) -> Cell<'_>;

    /// Its value, if it is a plain number.
    fn number(&self) -> Option<u64> {
        match self.cell() {
            Cell::Number(number) => Some(number),
            Cell::Text(text) => u64::parse(text),
            _ => None,
        }
    }
}

impl CliId for u64 {
    /// `007` is not `7`.
    fn parse(text: &str) -> Option<Self> {
        text.parse().ok().filter(|number: &u64| number.to_string() == text)
    }

    fn cell(&self) -> Cell<'_> {
        Cell::Number(*self)
    }
}

impl CliId for String {
    fn parse(text: &str) -> Option<Self> {
        Some(text.to_owned())
    }

    fn cell(&self) -> Cell<'_> {
        Cell::Text(self)
    }
}
