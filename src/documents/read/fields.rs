//! Which fields are wanted of a record, and what is found in them. The records of every format come
//! through here, so a text is the same in all.

use super::gathered::Gathered;
use super::node::{Member, Node, Outcome};
use super::page::{DocumentText, Pages};
use super::path::FieldPath;
use crate::dedup::Value;
use crate::documents::notice::{Doubt, Problem};
use crate::documents::options::DocumentOptions;
use crate::id::check_length;
use crate::message::{Message, Phrase, Setting, message};
use crate::records::encoding::Encoding;
use crate::text::{By, Record};
use crate::{AnyId, Error, Result};

pub const DEFAULT_TEXT_FIELD: &str = "text";
/// [`Presence`] has a bit for each of so many, and one to spare for the preferred field.
const MAX_TEXT_FIELDS: usize = 63;
/// A message lists so many of a record's fields.
pub const FIELDS_LISTED: usize = 12;

/// The wanted fields of a record, and the options for reading their text.
#[derive(Clone)]
pub struct Fields {
    /// There is at least one.
    pub texts: Vec<FieldPath>,
    /// The option that names them, for messages.
    pub texts_option: Setting,
    pub id: FieldPath,
    pub is_id_required: bool,
    /// The field by whose value one of several duplicates is kept.
    pub preferred: Option<FieldPath>,
    /// The encoding of text without a byte-order mark or a declared charset.
    pub encoding: Encoding,
    pub pages: Pages,
    /// Whether a text must also tell how it was divided among fields and items.
    is_exact: bool,
    pub has_quotes: bool,
    pub has_header: bool,
    /// Whether the caller has said that a file is one document, whatever it holds.
    pub means_whole_files: bool,
    /// Whether a whole file of JSON is read with its escapes undone, so that a passage is found in it.
    pub unescapes_json: bool,
}

/// Which of the wanted fields a record has.
#[derive(Clone, Copy, Default)]
pub struct Presence(u64);

impl Presence {
    pub const PREFERRED: Self = Self(1 << MAX_TEXT_FIELDS);

    /// The text field at this position.
    pub const fn text(position: usize) -> Self {
        Self(1 << position)
    }

    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }

    pub fn has_text(self, position: usize) -> bool {
        self.0 & Self::text(position).0 != 0
    }

    pub fn has_any_text(self) -> bool {
        self.0 & !Self::PREFERRED.0 != 0
    }

    pub fn has_preferred(self) -> bool {
        self.0 & Self::PREFERRED.0 != 0
    }
}

/// What a document holds.
pub struct Found {
    pub id: Option<AnyId>,
    pub record: Outcome<Record>,
    /// Whether any of it is the visible text of a page.
    pub is_page: bool,
    /// The value of the preferred field.
    pub value: Value,
    pub present: Presence,
    /// What to tell the user, because the file may mean otherwise.
    pub doubt: Option<Doubt>,
}

impl Found {
    /// A record or its problem, with nothing else known of it.
    pub fn new(record: Outcome<Record>) -> Self {
        Self {
            id: None,
            record,
            is_page: false,
            value: Value::Missing,
            present: Presence::default(),
            doubt: None,
        }
    }

    /// A document that has no fields.
    pub fn plain(text: Outcome<DocumentText>) -> Self {
        let is_page = text.as_ref().is_ok_and(|text| text.is_page);
        Self { is_page, ..Self::new(text.map(DocumentText::into_record)) }
    }

    pub fn failed(problem: Problem) -> Self {
        Self::new(Err(problem))
    }

    pub fn malformed(cause: impl Into<Message>) -> Self {
        Self::failed(Problem::malformed(cause))
    }
}

impl Fields {
    pub fn new(options: &DocumentOptions, preferred: Option<&str>) -> Result<Self> {
        if options.text_fields.len() > MAX_TEXT_FIELDS {
            let cause = format!("at most {MAX_TEXT_FIELDS} text fields can be named");
            return Err(Error::invalid(cause));
        }
        let mut texts = Vec::from_iter(options.text_fields.iter().map(|name| FieldPath::new(name)));
        if texts.is_empty() {
            texts.push(FieldPath::new(DEFAULT_TEXT_FIELD));
        }
        let encoding = match &options.encoding {
            Some(label) => encoding_of(label)?,
            None => Encoding::default(),
        };
        let pages = if options.html {
            Pages::All
        } else if options.keep_markup {
            Pages::None
        } else {
            Pages::ThatStartSo
        };

        Ok(Self {
            texts,
            texts_option: Setting::TextFields,
            id: FieldPath::new(options.id_field.as_deref().unwrap_or("id")),
            is_id_required: options.id_field.is_some(),
            preferred: preferred.map(FieldPath::new),
            encoding,
            pages,
            is_exact: false,
            has_quotes: !options.no_quotes,
            has_header: !options.no_header,
            means_whole_files: options.whole,
            unescapes_json: false,
        })
    }

    /// By symbols and exactly, markup counts unless the caller has said that all is HTML.
    pub fn compare_by(&mut self, by: By) {
        self.is_exact = by == By::Exact;
        if self.pages == Pages::ThatStartSo && matches!(by, By::Symbols | By::Exact) {
            self.pages = Pages::None;
        }
    }

    /// The positions of the columns that are needed of a table, ascending. The error says which
    /// column it lacks.
    pub fn columns<'n>(
        &self,
        names: impl Iterator<Item = &'n str> + Clone,
    ) -> Result<Vec<usize>, Message> {
        let require = |path: &FieldPath, option: Setting| {
            if path.column(names.clone()).is_some() {
                return Ok(());
            }
            let listed = Vec::from_iter(names.clone().take(FIELDS_LISTED));
            let lack = format!("has no column {:?}, only {listed:?}", path.name);
            Err(message![lack, "; name the right one with ", option])
        };
        for path in &self.texts {
            require(path, self.texts_option)?;
        }
        if self.is_id_required {
            require(&self.id, Setting::IdField)?;
        }

        let all = self.texts.iter().chain([&self.id]).chain(&self.preferred);
        let mut columns = Vec::from_iter(all.filter_map(|path| path.column(names.clone())));
        columns.sort_unstable();
        columns.dedup();
        Ok(columns)
    }

    /// What a record with these fields holds.
    pub fn find<'a, N: Node<'a>>(&self, members: &[Member<'a, N>]) -> Found {
        let mut found = Found::failed(Problem::Empty);
        found.record = self
            .find_id_and_value(members, &mut found)
            .and_then(|()| self.find_text(members, &mut found));
        found
    }

    fn find_text<'a, N: Node<'a>>(
        &self,
        members: &[Member<'a, N>],
        found: &mut Found,
    ) -> Outcome<Record> {
        let mut gathered = Gathered::new(self.encoding, self.pages, self.is_exact);
        for (position, path) in self.texts.iter().enumerate() {
            let mut take = |node: N| {
                found.present.add(Presence::text(position));
                gathered.push_field(node)
            };
            path.find(members, &mut take).map_err(|problem| in_field(path, problem))?;
            gathered.end_field(position);
        }

        if !found.present.has_any_text() {
            let mut others = Vec::from_iter(members.iter().map(|(name, _)| name.to_string()));
            others.sort_unstable();
            others.truncate(FIELDS_LISTED);
            return Err(Problem::NoField { name: self.texts[0].name.clone(), others });
        }
        found.is_page = gathered.is_page;
        Ok(gathered.finish())
    }

    /// The record that has these values, each as a field.
    pub fn record_of<'a, N: Node<'a>>(&self, fields: &[N]) -> Outcome<Record> {
        let mut gathered = Gathered::new(self.encoding, self.pages, self.is_exact);
        for (position, &node) in fields.iter().enumerate() {
            gathered.push_field(node)?;
            gathered.end_field(position);
        }
        Ok(gathered.finish())
    }

    /// Sets the id and the value to prefer by.
    fn find_id_and_value<'a, N: Node<'a>>(
        &self,
        members: &[Member<'a, N>],
        found: &mut Found,
    ) -> Outcome {
        let id = self.find_id(members)?;
        if let Some(path) = &self.preferred
            && let Some(node) = only_value(path, members)?
        {
            if let Some(text) = node.preference()? {
                found.value = Value::parse(&text).map_err(Problem::malformed)?;
            }
            found.present.add(Presence::PREFERRED);
        }
        found.id = id;
        Ok(())
    }

    fn find_id<'a, N: Node<'a>>(&self, members: &[Member<'a, N>]) -> Outcome<Option<AnyId>> {
        let id = match only_value(&self.id, members)? {
            Some(node) => node.id()?,
            None => None,
        };
        if id.is_none() && self.is_id_required {
            return Err(Problem::malformed(format!("it has no field {:?}", self.id.name)));
        }
        if let Some(AnyId::Text(text)) = &id {
            check_length(text).map_err(Problem::malformed)?;
        }
        Ok(id)
    }
}

fn encoding_of(label: &str) -> Result<Encoding> {
    Encoding::labelled(label).ok_or_else(|| {
        let advice = Phrase::SetTo(Setting::Encoding, "a label such as latin1".into());
        Error::invalid(message![format!("there is no encoding {label:?}; "), advice])
    })
}

/// The value that a path leads to, if any. To find several is a problem.
fn only_value<'a, N: Node<'a>>(path: &FieldPath, members: &[Member<'a, N>]) -> Outcome<Option<N>> {
    let mut only = None;
    let mut take = |node| match only.replace(node) {
        Some(_) => Err(Problem::malformed("has several values; choose one with [0]")),
        None => Ok(()),
    };
    path.find(members, &mut take).map_err(|problem| in_field(path, problem))?;
    Ok(only)
}

/// Names the field in which a value was malformed.
fn in_field(path: &FieldPath, problem: Problem) -> Problem {
    match problem {
        Problem::Malformed(cause) => {
            Problem::Malformed(message![format!("its field {:?} ", path.name), cause])
        }
        other => other,
    }
}
