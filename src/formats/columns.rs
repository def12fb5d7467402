//! Which column holds the fingerprints, and which the ids: a flag says, or else the header, or else
//! the rows.

use std::collections::HashSet;

use super::cell::{Cell, Likeness};
use super::escape::quoted;
use super::options::{Column, ReadOptions};
use super::values::Values;
use crate::id::plain_number;

/// The column of an export's data, which is base64.
pub const DATA_IN_TEXT: &str = "data_base64";
const FINGERPRINT_NAMES: [&str; 7] =
    ["fingerprint", "hash", "simhash", "fp", "pdq", "signature", "hex"];
const ID_NAMES: [&str; 8] = ["id", "key", "name", "path", "file", "filename", "filepath", "url"];

pub struct Row {
    pub line: u64,
    pub cells: Vec<Vec<u8>>,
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
    pub options: &'a ReadOptions,
}

pub fn simplified(name: &[u8]) -> String {
    String::from_utf8_lossy(name).to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// `phash` and `hashes` are such, but `hash_size`, `file_hash` and `fps` need not be.
pub fn is_fingerprint_name(name: &[u8]) -> bool {
    let name = simplified(name);
    let singular = name.strip_suffix("es").filter(|stem| stem.ends_with("hash"));
    let name = singular.or(name.strip_suffix('s').filter(|&stem| stem != "fp")).unwrap_or(&name);
    FINGERPRINT_NAMES.contains(&name) || name.len() == 5 && name.ends_with("hash")
}

fn is_id_name(name: &[u8]) -> bool {
    ["Id", "ID", "_id", " id"].iter().any(|end| name.ends_with(end.as_bytes()))
        || ID_NAMES.contains(&&*simplified(name))
}

/// Whether it names an attribute or the data.
pub fn is_extra_name(name: &[u8], options: &ReadOptions) -> bool {
    let mut asked = options.attributes.iter().chain(&options.data);
    name == DATA_IN_TEXT.as_bytes()
        || asked.any(|own| simplified(own.as_bytes()) == simplified(name))
}

/// Whether a row with this cell is surely a header.
pub fn is_known_name(name: &[u8], options: &ReadOptions) -> bool {
    if is_extra_name(name, options) || name.trim_ascii().eq_ignore_ascii_case(b"id:text") {
        return true;
    }
    let (name, asked) = (simplified(name), [&options.fingerprint_column, &options.id_column]);
    let is_asked = |c| matches!(c, &Some(Column::Named(ref c)) if simplified(c.as_bytes()) == name);
    FINGERPRINT_NAMES.iter().chain(&ID_NAMES).any(|known| *known == name)
        || asked.into_iter().any(is_asked)
}

impl Sample<'_> {
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &[u8]> {
        self.rows.iter().map(move |row| row.cell(column))
    }

    pub fn values(&self, column: usize) -> Values<'_> {
        Values(self.cells(column).map(|cell| Cell::new(cell, self.options)).collect())
    }

    pub fn are_numbers(&self, column: usize) -> bool {
        self.rows.iter().all(|row| row.is_number_or_empty(column))
    }

    /// The fingerprints' column and the ids'. The error is the cause of the doubt.
    pub fn choose(&self) -> Result<(usize, Option<usize>), String> {
        let id = self.options.id_column.as_ref().map(|column| self.find(column)).transpose()?;
        let fingerprint = match &self.options.fingerprint_column {
            Some(column) => {
                self.find(column)?.ok_or("`ReadOptions::fingerprint_column` must name a column")?
            }
            None => self.fingerprint_column(id.flatten())?,
        };
        Ok((fingerprint, id.map_or_else(|| self.id_column(fingerprint), Ok)?))
    }

    pub fn find(&self, column: &Column) -> Result<Option<usize>, String> {
        let (all, count) = (Vec::from_iter(0..self.column_count), self.column_count);
        match column {
            Column::Absent => Ok(None),
            Column::Position(place) if (1..=count).contains(place) => Ok(Some(place - 1)),
            Column::Position(place) => {
                Err(format!("there is no column {place}; they count from 1 to {count}"))
            }
            Column::Named(wanted) => {
                let exact = self.named(&all, |name| name == wanted.as_bytes());
                let loose =
                    self.named(&all, |name| simplified(name) == simplified(wanted.as_bytes()));
                let missing = || format!("there is no column {wanted:?}, only {}", self.list(&all));
                exact.into_iter().chain(loose).next().map(Some).ok_or_else(missing)
            }
        }
    }

    pub fn name(&self, column: usize) -> Option<&[u8]> {
        Some(self.names?.get(column)?.trim_ascii())
    }

    fn named(&self, among: &[usize], test: impl Fn(&[u8]) -> bool) -> Vec<usize> {
        among.iter().copied().filter(|&column| self.name(column).is_some_and(&test)).collect()
    }

    fn list(&self, columns: &[usize]) -> String {
        let label = |&column: &usize| self.name(column).map_or((column + 1).to_string(), quoted);
        Vec::from_iter(columns.iter().take(12).map(label)).join(", ")
    }

    pub fn describe(&self, fingerprint: usize, id: Option<usize>) -> String {
        let ids = id.map_or("no ids".into(), |id| format!("ids in column {}", self.list(&[id])));
        format!("fingerprints in column {} and {ids}", self.list(&[fingerprint]))
    }

    /// The other columns, and those of them that have anything in them.
    fn besides(&self, taken: Option<usize>) -> (Vec<usize>, Vec<usize>) {
        let is_extra =
            |column| self.name(column).is_some_and(|name| is_extra_name(name, self.options));
        let others = || (0..self.column_count).filter(|&own| Some(own) != taken && !is_extra(own));
        let is_filled = |&column: &usize| self.cells(column).any(|cell| !cell.is_empty());
        (others().collect(), others().filter(is_filled).collect())
    }

    fn fingerprint_column(&self, id: Option<usize>) -> Result<usize, String> {
        let (all, filled) = self.besides(id);
        let by_name = [
            self.named(&filled, |name| simplified(name) == "fingerprint"),
            self.named(&filled, is_fingerprint_name),
            self.named(&filled, |name| !is_id_name(name) && !name.is_empty()),
            self.named(&all, is_fingerprint_name),
        ];
        let ids = self.named(&filled, is_id_name);
        let no_ids = || filled.iter().copied().filter(|column| !ids.contains(column)).collect();
        let mut columns =
            by_name.into_iter().find(|named| !named.is_empty()).unwrap_or_else(no_ids);
        let is_bare_pair = self.names.is_none() && columns.len() == 2;
        let best = columns.iter().filter_map(|&column| self.values(column).likeness()).max();
        columns.retain(|&column| self.values(column).likeness() == best);

        // With nothing against it, two bare columns are what `export` writes: the id comes first.
        let is_told = self.options.ids.is_some() || self.options.notation.is_some();
        let is_full = |column| self.cells(column).all(|cell| matches!(cell.len(), 16 | 32 | 64));
        let is_id_first = |first, second| {
            let is_no_id = self.values(second).count(|cell| cell.notation.is_some()) > 0
                || best == Some(Likeness::Long) && is_full(second) && !is_full(first);
            is_told || best.is_none() || self.are_numbers(first) && is_no_id
        };
        let or = if is_bare_pair {
            ", or `ReadOptions::notation` if they are in the second"
        } else {
            ""
        };
        match columns[..] {
            [first, second] if is_bare_pair && is_id_first(first, second) => Ok(second),
            [only] => Ok(only),
            [] if !ids.is_empty() => Err(format!(
                "no column holds fingerprints, unless it is {}, named like ids; then set `ReadOptions::fingerprint_column`",
                self.list(&ids)
            )),
            _ if best.is_none() => Err("no column holds fingerprints".into()),
            _ => Err(format!(
                "columns {} could each hold the fingerprints; set `ReadOptions::fingerprint_column`{or}",
                self.list(&columns),
            )),
        }
    }

    fn id_column(&self, fingerprint: usize) -> Result<Option<usize>, String> {
        let (all, others) = self.besides(Some(fingerprint));
        let is_distinct = |column| {
            let mut seen = HashSet::new();
            self.options.multi
                || self.cells(column).all(|cell| cell.is_empty() || seen.insert(cell))
        };
        let is_hash =
            |column| self.name(column).is_some_and(|name| simplified(name).contains("hash"));
        let is_count =
            |column| column > fingerprint && self.are_numbers(column) && !is_distinct(column);
        let called_id = self.named(&all, |name| simplified(name) == "id");
        // An unnamed column beside named ones is a data frame's row number.
        let named = self.named(&others, |name| !name.is_empty());
        match (&self.named(&others, is_id_name)[..], &named[..], &others[..]) {
            (_, _, []) => Ok(None),
            _ if called_id.len() == 1 => Ok(Some(called_id[0])),
            // One that repeats may be a foreign key, such as `album_id`.
            (&[only], ..) if others.len() == 1 || is_distinct(only) => Ok(Some(only)),
            (_, &[only], _) if is_distinct(only) && !is_hash(only) => Ok(Some(only)),
            (_, [], &[only]) if !is_count(only) => Ok(Some(only)),
            (_, [], &[first, ..]) if is_distinct(first) && !self.options.multi => Ok(Some(first)),
            _ => Err(format!(
                "it is unclear whether the ids are among columns {}; set `ReadOptions::id_column` to one of them or none",
                self.list(&others)
            )),
        }
    }
}
