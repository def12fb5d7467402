//! Which column holds the fingerprints, and which the ids.

use std::collections::HashSet;

use super::escape::quoted;
use super::evidence::{Evidence, Kind, Likeness};
use super::options::{Column, ReadOptions};
use super::widths::Widths;
use crate::id::plain_number;

const FINGERPRINT_NAMES: [&str; 7] =
    ["fingerprint", "hash", "simhash", "fp", "pdq", "signature", "hex"];
const ID_NAMES: [&str; 8] = ["id", "key", "name", "path", "file", "filename", "filepath", "url"];

/// A row of the sample.
pub struct Row {
    pub line: u64,
    pub cells: Vec<Vec<u8>>,
    /// Those that the sample is being read for.
    pub widths: Widths,
}

impl Row {
    pub fn cell(&self, column: usize) -> &[u8] {
        self.cells.get(column).map_or(&[], |cell| cell.trim_ascii())
    }

    pub fn is_number_or_empty(&self, column: usize) -> bool {
        let id = str::from_utf8(self.cell(column)).map(str::trim);
        id.is_ok_and(|id| id.is_empty() || plain_number(id).is_some())
    }
}

/// The first rows of a file, under their header if they have one.
pub struct Sample<'a> {
    pub names: Option<&'a [Vec<u8>]>,
    pub rows: &'a [Row],
    pub column_count: usize,
}

fn simplified(name: &[u8]) -> String {
    String::from_utf8_lossy(name).to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// `phash` is one, but `hash_size` and `file_hash` need not be.
fn is_fingerprint_name(name: &[u8]) -> bool {
    let name = simplified(name);
    FINGERPRINT_NAMES.contains(&&*name) || name.len() == 5 && name.ends_with("hash")
}

fn is_id_name(name: &[u8]) -> bool {
    let (raw, name) = (name.trim_ascii(), simplified(name));
    let is_suffixed = raw.ends_with(b"Id")
        || raw.ends_with(b"ID")
        || raw.ends_with(b"_id")
        || raw.ends_with(b" id");
    is_suffixed || ID_NAMES.contains(&&*name)
}

/// Whether a row with this cell is surely a header.
pub fn is_known_name(name: &[u8], options: &ReadOptions) -> bool {
    let name = simplified(name);
    let is_asked_for = |column| matches!(column, &Some(Column::Named(ref asked)) if simplified(asked.as_bytes()) == name);
    FINGERPRINT_NAMES.iter().chain(&ID_NAMES).any(|known| *known == name)
        || is_asked_for(&options.fingerprint_column)
        || is_asked_for(&options.id_column)
}

impl Sample<'_> {
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &[u8]> {
        self.rows.iter().map(move |row| row.cell(column))
    }

    pub fn evidence(&self, column: usize) -> Evidence<'_> {
        Evidence::new(self.cells(column), self.rows.first().map_or(Widths::Usual, |row| row.widths))
    }

    pub fn are_numbers(&self, column: usize) -> bool {
        self.rows.iter().all(|row| row.is_number_or_empty(column))
    }

    /// The fingerprints' column and the ids'. The error is the cause of the doubt.
    pub fn choose(&self, options: &ReadOptions) -> Result<(usize, Option<usize>), String> {
        let id = options.id_column.as_ref().map(|column| self.find(column)).transpose()?;
        let fingerprint = match &options.fingerprint_column {
            Some(column) => {
                self.find(column)?.ok_or("`ReadOptions::fingerprint_column` must name a column")?
            }
            None => self.fingerprint_column(id.flatten(), options)?,
        };
        Ok((fingerprint, id.map_or_else(|| self.id_column(fingerprint), Ok)?))
    }

    fn find(&self, column: &Column) -> Result<Option<usize>, String> {
        match column {
            Column::Absent => Ok(None),
            Column::Position(position) if (1..=self.column_count).contains(position) => {
                Ok(Some(position - 1))
            }
            Column::Position(position) => Err(format!(
                "there is no column {position}; they count from 1 to {}",
                self.column_count
            )),
            Column::Named(wanted) => {
                let all = Vec::from_iter(0..self.column_count);
                let exact = self.named(&all, |name| name.trim_ascii() == wanted.as_bytes());
                let loose =
                    self.named(&all, |name| simplified(name) == simplified(wanted.as_bytes()));
                let found = exact.into_iter().chain(loose).next().map(Some);
                found.ok_or_else(|| {
                    format!("there is no column {wanted:?}, only {}", self.list(&all))
                })
            }
        }
    }

    fn named(&self, among: &[usize], test: impl Fn(&[u8]) -> bool) -> Vec<usize> {
        let name = |column: usize| self.names?.get(column);
        among
            .iter()
            .copied()
            .filter(|&column| name(column).is_some_and(|name| test(name)))
            .collect()
    }

    pub fn list(&self, columns: &[usize]) -> String {
        let label = |&column: &usize| match self.names.and_then(|names| names.get(column)) {
            Some(name) => quoted(name.trim_ascii()),
            None => (column + 1).to_string(),
        };
        columns.iter().take(12).map(label).collect::<Vec<_>>().join(", ")
    }

    /// The columns that have anything in them, but for `taken`.
    fn filled_besides(&self, taken: Option<usize>) -> Vec<usize> {
        let is_filled = |&column: &usize| self.cells(column).any(|cell| !cell.is_empty());
        (0..self.column_count).filter(|&column| Some(column) != taken).filter(is_filled).collect()
    }

    fn fingerprint_column(
        &self,
        id: Option<usize>,
        options: &ReadOptions,
    ) -> Result<usize, String> {
        let mut columns = self.filled_besides(id);
        let by_name = [
            self.named(&columns, |name| simplified(name) == "fingerprint"),
            self.named(&columns, is_fingerprint_name),
            self.named(&columns, |name| !is_id_name(name) && !name.is_empty()),
        ];
        columns = by_name.into_iter().find(|named| !named.is_empty()).unwrap_or(columns);
        let likeness: Vec<_> =
            columns.iter().map(|&column| self.evidence(column).likeness()).collect();
        let best = likeness.iter().max().copied().unwrap_or(Likeness::None);
        let is_best = |(&column, &own): (&usize, &Likeness)| (own == best).then_some(column);
        let candidates: Vec<_> = columns.iter().zip(&likeness).filter_map(is_best).collect();

        // With nothing against it, two bare columns are what `export` writes: the id comes first.
        let is_told = options.ids.is_some() || options.notation.is_some();
        let is_bare_pair = self.names.is_none() && columns.len() == 2;
        let is_full_width =
            |column| self.cells(column).all(|cell| matches!(cell.len(), 16 | 32 | 64));
        let is_id_first = |first, second| {
            let evidence = self.evidence(second);
            let is_no_id = evidence.has(Kind::Hex)
                || evidence.has(Kind::Negative)
                || best == Likeness::Long && is_full_width(second) && !is_full_width(first);
            is_told || best == Likeness::None || self.are_numbers(first) && is_no_id
        };
        match candidates[..] {
            [first, second] if is_bare_pair && is_id_first(first, second) => Ok(second),
            [only] => Ok(only),
            _ if best == Likeness::None => Err("no column holds fingerprints".into()),
            _ => Err(format!(
                "columns {} could each hold the fingerprints; set `ReadOptions::fingerprint_column`{}",
                self.list(&candidates),
                if is_bare_pair {
                    ", or `ReadOptions::notation` if they are in the second"
                } else {
                    ""
                },
            )),
        }
    }

    fn id_column(&self, fingerprint: usize) -> Result<Option<usize>, String> {
        let others = self.filled_besides(Some(fingerprint));
        let is_distinct = |column| {
            let mut seen = HashSet::new();
            self.cells(column).all(|cell| cell.is_empty() || seen.insert(cell))
        };
        let is_hash =
            |column| !self.named(&[column], |name| simplified(name).contains("hash")).is_empty();
        // An unnamed column beside named ones is a data frame's row number.
        let named = self.named(&others, |name| !name.trim_ascii().is_empty());
        let id_like = self.named(&others, is_id_name);
        let all_others =
            Vec::from_iter((0..self.column_count).filter(|&column| column != fingerprint));
        let called_id = self.named(&all_others, |name| simplified(name) == "id");
        match (&id_like[..], &named[..], &others[..]) {
            (_, _, []) => Ok(None),
            _ if called_id.len() == 1 => Ok(Some(called_id[0])),
            // One that repeats may be a foreign key, such as `album_id`.
            (&[only], ..) if others.len() == 1 || is_distinct(only) => Ok(Some(only)),
            (_, [], &[only])
                if only < fingerprint || is_distinct(only) || !self.are_numbers(only) =>
            {
                Ok(Some(only))
            }
            (_, &[only], _) if is_distinct(only) && !is_hash(only) => Ok(Some(only)),
            (_, [], &[first, ..]) if is_distinct(first) => Ok(Some(first)),
            _ => Err(format!(
                "it is unclear whether the ids are among columns {}; set `ReadOptions::id_column` to one of them or none",
                self.list(&others)
            )),
        }
    }
}
