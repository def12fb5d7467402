//! The compressions that are read and written.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::input::Input;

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
    pub fn of_extension(extension: &str) -> Self {
        match extension {
            "gz" => Self::Gzip,
            "zst" | "zstd" => Self::Zstd,
            "xz" => Self::Xz,
            "bz2" => Self::Bzip2,
            _ => Self::None,
        }
    }

    /// That of an input with these first bytes.
    pub fn of_start(start: &[u8]) -> Self {
        let has_block = |rest: &[u8]| BZIP2_BLOCKS.iter().any(|block| rest.starts_with(block));
        match start {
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
        matches!(start, [0x50..=0x5f, rest @ ..] if SKIPPABLE.starts_with(rest))
            || start.starts_with(BZIP2) && start.len() < 10
            || [GZIP, ZSTD, XZ, BZIP2].iter().any(|signature| signature.starts_with(start))
    }

    pub fn decompress(self, input: Input) -> io::Result<Input> {
        Ok(match self {
            Self::None => input,
            Self::Gzip => {
                let input = BufReader::with_capacity(32 << 10, input);
                Box::new(GzipMembers(Some(GzDecoder::new(input))))
            }
            #[cfg(feature = "zstd")]
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(input)?;
                // Large dumps are made with `--long=31`.
                decoder.window_log_max(if usize::BITS < 64 { 30 } else { 31 })?;
                Box::new(decoder)
            }
            #[cfg(feature = "xz")]
            Self::Xz => Box::new(liblzma::read::XzDecoder::new_multi_decoder(input)),
            #[cfg(feature = "bzip2")]
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(input)),
            #[cfg(not(all(feature = "zstd", feature = "xz", feature = "bzip2")))]
            _ => return Err(super::input::needs_feature(&format!("{self:?}").to_lowercase())),
        })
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

/// Reads one member after another, and passes over the zeros with which tapes and `dd` pad a file.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let rest = member.get_mut().fill_buf()?;
            match rest.iter().take_while(|&&byte| byte == 0).count() {
                _ if rest.is_empty() => self.0 = None,
                0 => self.0 = self.0.take().map(|ended| GzDecoder::new(ended.into_inner())),
                zeros => member.get_mut().consume(zeros),
            }
        }
        Ok(0)
    }
}
