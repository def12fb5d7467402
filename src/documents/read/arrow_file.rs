//! Arrow's two layouts on disk: the stream, which `datasets` saves, and the file, which is Feather.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::CompressionType;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, SchemaRef};

use crate::Result;
use crate::records::input::ARROW_FILE;
use crate::records::parquet_file::guard_as;

/// This marker stands before the length of each message, except in streams from before Arrow 0.15.
const CONTINUATION: u32 = u32::MAX;
/// A file ends with the length of its footer and the signature, which take so many bytes.
const TRAILER_BYTES: i64 = 10;

/// An open Arrow file or stream, which is read a batch at a time.
pub struct ArrowFile {
    path: PathBuf,
    reader: Box<dyn RecordBatchReader + Send>,
    pub schema: SchemaRef,
    /// The metadata in the footer; `None` for a stream, which has no footer.
    pub footer: Option<HashMap<String, String>>,
    pub compression: Option<CompressionType>,
}

impl ArrowFile {
    pub fn open(path: &Path, mut file: File) -> Result<Self> {
        guard_as("Arrow", path, || -> Result<Self, ArrowError> {
            let mut signature = [0; 8];
            file.rewind()?;
            file.read_exact(&mut signature)?;
            let has_footer = signature == ARROW_FILE;

            let compression = first_compression(&mut file, has_footer).ok().flatten();
            if !has_footer {
                check_stream(&mut file)?;
            }

            file.rewind()?;
            let mut footer = None;
            let reader: Box<dyn RecordBatchReader + Send> = if has_footer {
                let reader = FileReader::try_new(BufReader::new(file), None)?;
                footer = Some(reader.custom_metadata().clone());
                Box::new(reader)
            } else {
                Box::new(StreamReader::try_new(BufReader::new(file), None)?)
            };
            Ok(Self { path: path.into(), schema: reader.schema(), reader, footer, compression })
        })
    }

    /// The next batch: the columns at these positions, or all.
    pub fn next(&mut self, columns: Option<&[usize]>) -> Result<Option<RecordBatch>> {
        guard_as("Arrow", &self.path, || {
            let Some(batch) = self.reader.next().transpose()? else { return Ok(None) };
            match columns {
                Some(columns) => batch.project(columns).map(Some),
                None => Ok(Some(batch)),
            }
        })
    }
}

fn read_number(file: &mut File) -> io::Result<u32> {
    let mut bytes = [0; 4];
    file.read_exact(&mut bytes)?;
    Ok(u32::from_le_bytes(bytes))
}

/// The next bytes, which are fewer if the file ends. A damaged length thus reserves no memory.
fn read_up_to(file: &mut File, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Walks from message to message, since Arrow's reader would take zeros, or a cut within a length,
/// for the end of the stream.
fn check_stream(file: &mut File) -> io::Result<()> {
    let size = file.metadata()?.len();
    file.rewind()?;
    let has_markers = read_number(file)? == CONTINUATION;

    let mut position = 0;
    while position != size {
        let damaged = || io::Error::other(format!("it is damaged or cut short at byte {position}"));
        file.seek(SeekFrom::Start(position))?;
        if has_markers && read_number(file).ok() != Some(CONTINUATION) {
            return Err(damaged());
        }
        let length = u64::from(read_number(file).map_err(|_| damaged())?);
        let body_start = file.stream_position()? + length;
        if length == 0 && body_start == size {
            break;
        }

        let bytes = read_up_to(file, length)?;
        let message = arrow_ipc::root_as_message(&bytes).map_err(|_| damaged())?;
        let end = body_start.checked_add_signed(message.bodyLength());
        position = end.filter(|end| (body_start..=size).contains(end)).ok_or_else(damaged)?;
    }
    Ok(())
}

/// The compression of the first batch, which Arrow's readers do not tell.
fn first_compression(file: &mut File, has_footer: bool) -> io::Result<Option<CompressionType>> {
    let start = if has_footer { first_batch_offset(file)? } else { Some(0) };
    let Some(start) = start else { return Ok(None) };
    file.seek(SeekFrom::Start(start))?;
    loop {
        let length = match read_number(file)? {
            CONTINUATION => read_number(file)?,
            length => length,
        };
        let bytes = read_up_to(file, length.into())?;
        let message = arrow_ipc::root_as_message(&bytes).map_err(unparsable)?;
        if let Some(batch) = message.header_as_record_batch() {
            return Ok(batch.compression().map(|compression| compression.codec()));
        }
        file.seek_relative(message.bodyLength().max(0))?;
    }
}

/// Where the footer says that the first batch is, if there is one.
fn first_batch_offset(file: &mut File) -> io::Result<Option<u64>> {
    file.seek(SeekFrom::End(-TRAILER_BYTES))?;
    let length = read_number(file)?;
    file.seek(SeekFrom::End(-TRAILER_BYTES - i64::from(length)))?;
    let bytes = read_up_to(file, length.into())?;
    let footer = arrow_ipc::root_as_footer(&bytes).map_err(unparsable)?;
    let first = footer.recordBatches().and_then(|batches| batches.iter().next());
    Ok(first.map(|batch| batch.offset() as u64))
}

fn unparsable(error: impl ToString) -> io::Error {
    io::Error::other(error.to_string())
}
