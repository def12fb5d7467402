//! The compressions: how each is known by a file's name or its first bytes, and how it is written.

#[cfg(feature = "documents")]
use std::io;

const GZIP: &[u8] = b"\x1f\x8b\x08";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
/// What follows the first byte in each of zstd's 16 skippable frames.
const SKIPPABLE: &[u8] = b"\x2a\x4d\x18";
const XZ: &[u8] = b"\xfd7zXZ\0";
const BZIP2: &[u8] = b"BZh";
/// What follows bzip2's level: its first block, or the end of an empty stream.
const BZIP2_BLOCKS: [&[u8]; 2] = [b"1AY&SY", b"\x17\x72\x45\x38\x50\x90"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Compression {
    /// The compression that an extension in lower case stands for.
    pub fn of_extension(extension: &str) -> Self {
        match extension {
            "gz" => Self::Gzip,
            "zst" | "zstd" => Self::Zstd,
            "xz" => Self::Xz,
            "bz2" => Self::Bzip2,
            _ => Self::None,
        }
    }

    /// The compression of an input with these first bytes.
    pub fn of_start(start: &[u8]) -> Self {
        let has_block = |rest: &[u8]| BZIP2_BLOCKS.iter().any(|block| rest.starts_with(block));
        match start {
            // The top three bits of gzip's flags are always zero.
            [_, _, _, 0..0x20, ..] if start.starts_with(GZIP) => Self::Gzip,
            [0x50..=0x5f, rest @ ..] if rest.starts_with(SKIPPABLE) => Self::Zstd,
            [_, _, _, _, rest @ ..] if start.starts_with(BZIP2) && has_block(rest) => Self::Bzip2,
            _ if start.starts_with(ZSTD) => Self::Zstd,
            _ if start.starts_with(XZ) => Self::Xz,
            _ => Self::None,
        }
    }

    /// Whether [`Self::of_start`] needs more bytes than these.
    #[cfg(feature = "documents")]
    pub fn is_undecided(start: &[u8]) -> bool {
        /// The signature, the level, and one of [`BZIP2_BLOCKS`].
        const BZIP2_START_BYTES: usize = 10;

        let may_be_skippable =
            matches!(start, [0x50..=0x5f, rest @ ..] if SKIPPABLE.starts_with(rest));
        let may_be_bzip2 = start.starts_with(BZIP2) && start.len() < BZIP2_START_BYTES;
        may_be_skippable
            || may_be_bzip2
            || [GZIP, ZSTD, XZ, BZIP2].iter().any(|signature| signature.starts_with(start))
    }

    /// Lets `write` fill `out` through the compression. `failed` names an error of `out`.
    #[cfg(feature = "documents")]
    pub fn compress<E>(
        self,
        out: &mut (dyn io::Write + Send),
        failed: impl Fn(io::Error) -> E,
        write: impl FnOnce(&mut (dyn io::Write + Send)) -> Result<(), E>,
    ) -> Result<(), E> {
        /// The level that `xz` takes by default needs 94 MiB for each thread.
        const XZ_LEVEL: u32 = 3;

        match self {
            Self::None => write(out),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(out, Default::default());
                write(&mut encoder)?;
                encoder.try_finish().map_err(failed)
            }
            Self::Zstd => {
                let level = zstd::DEFAULT_COMPRESSION_LEVEL;
                let mut encoder = zstd::Encoder::new(out, level).map_err(&failed)?;
                encoder.include_checksum(true).map_err(&failed)?;
                write(&mut encoder)?;
                encoder.do_finish().map_err(failed)
            }
            Self::Xz => {
                let mut encoder = liblzma::write::XzEncoder::new(out, XZ_LEVEL);
                write(&mut encoder)?;
                encoder.try_finish().map_err(failed)
            }
            Self::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(out, bzip2::Compression::best());
                write(&mut encoder)?;
                encoder.try_finish().map_err(failed)
            }
        }
    }
}
