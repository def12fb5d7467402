//! Divides a text input into lines or records, with their bytes as they stand. Reading, filtering
//! and writing back all go through this, so they agree on what the n-th document is.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::task::Poll;

use super::csv::{Cells, Header};
use super::fields::{Fields, Found};
use super::json;
use super::notice::{MAX_DOCUMENT_BYTES, Place, Problem};
use super::pipe::Pipe;
use super::source::{Counter, Source, Splitting};
use crate::Result;

/// Lines at the top of a CSV file that may be a title or the header.
const MAX_PREAMBLE: u64 = 20;
/// An oversized line is passed on in parts of this size.
const PART_BYTES: usize = 1 << 20;

pub enum Role {
    Line,
    Json,
    Csv(Cells, Arc<Header>),
    /// The start of a line that is over the limit.
    TooLarge,
    /// More of that line.
    Rest,
    /// A CSV file's header, or a line above it.
    Header,
    /// A line between records.
    Blank,
}

/// Some bytes of the input, which end in a newline unless a [`Role::Rest`] follows.
pub struct Unit {
    pub line: u64,
    pub bytes: Vec<u8>,
    pub role: Role,
}

impl Unit {
    pub fn is_document(&self) -> bool {
        !matches!(self.role, Role::Rest | Role::Header | Role::Blank)
    }

    /// Calls `work` with what it holds.
    pub fn read<T>(&self, fields: &Fields, work: impl FnOnce(Found) -> T) -> T {
        match &self.role {
            Role::Line => work(Found::plain(fields.decoder.text(&self.bytes))),
            Role::Json => json::read(&self.bytes, fields, work),
            Role::Csv(cells, header) => work(header.find(cells, fields)),
            Role::TooLarge => work(Found::plain(Err(Problem::TooLarge))),
            Role::Rest | Role::Header | Role::Blank => work(Found::plain(Err(Problem::Empty))),
        }
    }
}

pub struct Lines {
    /// Whether the input had a byte-order mark.
    pub is_marked: bool,
    pub header: Option<Arc<Header>>,
    input: Box<dyn BufRead + Send>,
    splitting: Splitting,
    fields: Fields,
    /// With the line on which the next unit starts.
    place: Place,
    /// The bytes of the next unit so far, of which those before `parsed` are whole lines.
    partial: Vec<u8>,
    parsed: usize,
    is_in_long_line: bool,
    csv: Option<(csv_core::Reader, Cells)>,
}

impl Lines {
    /// An input that is one document is taken by its lines.
    pub fn open(source: &Source, fields: &Fields, counter: &Counter) -> Result<Self> {
        let open = || {
            let (input, _) = source.open(counter)?;
            let (input, is_marked) = fields.decoder.stream(input)?;
            let input: Box<dyn BufRead + Send> = match source.is_pipe() {
                true => Box::new(Pipe::new(input, || Err(io::ErrorKind::WouldBlock.into()))?),
                false => Box::new(BufReader::with_capacity(64 << 10, input)),
            };
            Ok((input, is_marked))
        };
        let (input, is_marked) = open().map_err(|cause| source.failed(cause))?;
        let (splitting, fields, place) =
            (source.splitting, fields.clone(), Place { line: Some(1), ..source.place.clone() });
        let (header, partial, parsed, is_in_long_line, csv) = Default::default();
        Ok(Self {
            is_marked,
            header,
            input,
            splitting,
            fields,
            place,
            partial,
            parsed,
            is_in_long_line,
            csv,
        })
    }

    /// Whether the start of the input has a byte that no text has. It must not be a pipe.
    pub fn is_binary(&mut self) -> bool {
        self.input.fill_buf().is_ok_and(|start| start.contains(&0))
    }

    /// [`Self::poll`], calling `on_pause` while the input has nothing.
    pub fn next(&mut self, on_pause: impl Fn() -> Result<()>) -> Result<Option<Unit>> {
        loop {
            match self.poll()? {
                Poll::Ready(unit) => return Ok(unit),
                Poll::Pending => on_pause()?,
            }
        }
    }

    pub fn poll(&mut self) -> Result<Poll<Option<Unit>>> {
        loop {
            let limit = if self.is_in_long_line { PART_BYTES } else { MAX_DOCUMENT_BYTES + 1 };
            let room = limit.saturating_sub(self.partial.len()) as u64;
            match self.input.by_ref().take(room).read_until(b'\n', &mut self.partial) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    return Ok(Poll::Pending);
                }
                Err(error) => {
                    return Err(self
                        .place
                        .invalid(Problem::Unreadable(error.to_string()).to_string()));
                }
                Ok(_) if self.partial.len() == self.parsed && !self.is_in_long_line => {
                    return self.end().map(Poll::Ready);
                }
                Ok(_) => {}
            }
            let is_cut = self.partial.len() >= limit && !self.partial.ends_with(b"\n");
            if !is_cut && !self.partial.ends_with(b"\n") {
                self.refuse_bare_returns()?;
                self.partial.push(b'\n');
            }
            let role = match self.splitting {
                _ if self.is_in_long_line => Role::Rest,
                Splitting::Csv if is_cut => {
                    return Err(self
                        .place
                        .invalid(format!("{}, or a quote is not closed", Problem::TooLarge)));
                }
                _ if is_cut => Role::TooLarge,
                Splitting::JsonLines if self.partial.trim_ascii().is_empty() => Role::Blank,
                Splitting::JsonLines => Role::Json,
                Splitting::Csv => match self.csv_role()? {
                    Some(role) => role,
                    None => continue,
                },
                _ => Role::Line,
            };
            let (bytes, line) = (std::mem::take(&mut self.partial), self.place.line.unwrap_or(1));
            let breaks = if self.parsed == 0 {
                usize::from(!is_cut)
            } else {
                memchr::memchr_iter(b'\n', &bytes).count()
            };
            (self.place.line, self.parsed, self.is_in_long_line) =
                (Some(line + breaks as u64), 0, is_cut);
            return Ok(Poll::Ready(Some(Unit { line, bytes, role })));
        }
    }

    fn refuse_bare_returns(&self) -> Result<()> {
        if self.place.line == Some(1)
            && !self.is_in_long_line
            && self.partial.trim_ascii_end().contains(&b'\r')
        {
            return Err(self.place.invalid(
                "its lines end in bare carriage returns; convert them, as tr '\\r' '\\n' does",
            ));
        }
        Ok(())
    }

    fn end(&self) -> Result<Option<Unit>> {
        if !self.partial.is_empty() {
            return Err(self.place.invalid("a quote is not closed"));
        }
        let lacks_header =
            self.splitting == Splitting::Csv && self.header.is_none() && self.place.line > Some(1);
        if lacks_header { Err(self.no_column(&self.fields.texts[0])) } else { Ok(None) }
    }

    fn no_column(&self, name: &str) -> crate::Error {
        let option = if name == self.fields.id {
            "`DocumentOptions::id_field`"
        } else {
            "`DocumentOptions::text_fields`"
        };
        Place::of_file(&self.place.path)
            .invalid(format!("its header has no column {name:?}; name the right one with {option}"))
    }

    /// `None` if the record goes on in the next line.
    fn csv_role(&mut self) -> Result<Option<Role>> {
        let (Some(header), Some((parser, cells))) = (&self.header, &mut self.csv) else {
            match Header::parse(&self.partial, &self.fields)
                .transpose()
                .map_err(|name| self.no_column(&name))?
            {
                Some(header) => {
                    (self.csv, self.header) =
                        (Some((header.parser(), Cells::default())), Some(header))
                }
                None if self.place.line >= Some(MAX_PREAMBLE) => {
                    return Err(self.no_column(&self.fields.texts[0]));
                }
                None => {}
            }
            return Ok(Some(Role::Header));
        };
        if self.partial == b"\n" {
            return Ok(Some(Role::Blank));
        }
        if !cells.extend(parser, &self.partial[self.parsed..]) {
            self.parsed = self.partial.len();
            return Ok(None);
        }
        let cells = std::mem::take(cells);
        Ok(Some(if cells.is_blank() { Role::Blank } else { Role::Csv(cells, header.clone()) }))
    }
}
