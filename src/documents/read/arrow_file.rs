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

/// It stands before the length of each message, but in streams from before Arrow 0.15.
const CONTINUATION: u32 = u32::MAX;

pub struct ArrowFile {
    path: PathBuf,
    reader: Box<dyn RecordBatchReader + Send>,
    pub schema: SchemaRef,
    /// What the footer says besides; `None` for a stream, which has no footer.
    pub footer: Option<HashMap<String, String>>,
    pub compression: Option<CompressionType>,
}

impl ArrowFile {
    pub fn open(path: &Path, mut file: File) -> Result<Self> {
        guard_as("Arrow", path, || {
            let mut start = [0; 8];
            file.rewind().and_then(|()| file.read_exact(&mut start))?;
            let compression = first_compression(&mut file, start == ARROW_FILE).ok().flatten();
            if start != ARROW_FILE {
                check_stream(&mut file)?;
            }
            file.rewind()?;
            let (reader, footer): (Box<dyn RecordBatchReader + Send>, _) = if start == ARROW_FILE {
                let reader = FileReader::try_new(BufReader::new(file), None)?;
                let footer = reader.custom_metadata().clone();
                (Box::new(reader), Some(footer))
            } else {
                (Box::new(StreamReader::try_new(BufReader::new(file), None)?), None)
            };
            let (path, schema) = (path.into(), reader.schema());
            Ok::<_, ArrowError>(Self { path, reader, schema, footer, compression })
        })
    }

    /// The next batch: the columns at these positions, or all.
    pub fn next(&mut self, columns: Option<&[usize]>) -> Result<Option<RecordBatch>> {
        guard_as("Arrow", &self.path, || match (self.reader.next().transpose()?, columns) {
            (Some(batch), Some(columns)) => batch.project(columns).map(Some),
            (batch, _) => Ok(batch),
        })
    }
}

fn read_number(file: &mut File) -> io::Result<u32> {
    let mut bytes = [0; 4];
    file.read_exact(&mut bytes).map(|()| u32::from_le_bytes(bytes))
}

/// Walks from message to message. The reader takes zeros, or a cut within a length, for the stream's end.
fn check_stream(file: &mut File) -> io::Result<()> {
    let size = file.metadata()?.len();
    let mut position = file.rewind().map(|()| 0)?;
    let has_markers = read_number(file)? == CONTINUATION;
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
        let mut bytes = Vec::new();
        file.take(length).read_to_end(&mut bytes)?;
        let message = arrow_ipc::root_as_message(&bytes).map_err(|_| damaged())?;
        let end = body_start.checked_add_signed(message.bodyLength());
        position = end.filter(|end| (body_start..=size).contains(end)).ok_or_else(damaged)?;
    }
    Ok(())
}

/// That of the first batch. The readers do not tell it.
fn first_compression(file: &mut File, has_footer: bool) -> io::Result<Option<CompressionType>> {
    let invalid = |error: &dyn ToString| io::Error::other(error.to_string());
    let read = |file: &mut File, count: u64| {
        let mut bytes = Vec::new();
        file.take(count).read_to_end(&mut bytes).map(|_| bytes)
    };
    let mut first = 0;
    if has_footer {
        // The footer's length and the signature end the file.
        let length = file.seek(SeekFrom::End(-10)).and_then(|_| read_number(file))?;
        file.seek(SeekFrom::End(-10 - i64::from(length)))?;
        let bytes = read(file, length.into())?;
        let footer = arrow_ipc::root_as_footer(&bytes).map_err(|error| invalid(&error))?;
        let Some(block) = footer.recordBatches().and_then(|all| all.iter().next()) else {
            return Ok(None);
        };
        first = block.offset() as u64;
    }
    file.seek(SeekFrom::Start(first))?;
    loop {
        let length = match read_number(file)? {
            CONTINUATION => read_number(file)?,
            length => length,
        };
        let bytes = read(file, length.into())?;
        let message = arrow_ipc::root_as_message(&bytes).map_err(|error| invalid(&error))?;
        if let Some(batch) = message.header_as_record_batch() {
            return Ok(batch.compression().map(|compression| compression.codec()));
        }
        file.seek_relative(message.bodyLength().max(0))?;
    }
}
