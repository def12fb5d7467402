//! Which fields are wanted of a record, and what is found in them. Every container's records come
//! through here, so a text is the same in all.

use super::gathered::Gathered;
use super::node::{Member, Node, Outcome};
use super::page::{Pages, Text};
use super::path::FieldPath;
use crate::dedup::Value;
use crate::documents::notice::{Notice, Place, Problem};
use crate::documents::options::DocumentOptions;
use crate::id::check_length;
use crate::records::encoding::Encoding;
use crate::text::{By, Record};
use crate::{AnyId, Error, Result};

pub const DEFAULT_TEXT_FIELD: &str = "text";
/// A record notes which fields it has in one word, with a bit to spare for the preferred one.
const MAX_TEXT_FIELDS: usize = 63;
/// A message lists so many of a record's fields.
const FIELDS_LISTED: usize = 12;

#[derive(Clone)]
pub struct Fields {
    pub texts: Vec<FieldPath>,
    /// The option that names them, for messages.
    pub texts_option: &'static str,
    pub id: FieldPath,
    pub is_id_required: bool,
    pub preferred: Option<FieldPath>,
    /// That of text without a byte-order mark or a declared charset.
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

/// What a document holds.
pub struct Found {
    pub id: Option<AnyId>,
    pub record: Outcome<Record>,
    /// Whether any of it is the visible text of a page.
    pub is_page: bool,
    /// That of the preferred field.
    pub value: Value,
    /// A bit for each text field that it has, and then one for the preferred.
    pub present: u64,
    /// What to tell the user, because the file may mean otherwise.
    pub doubt: Option<fn(Place) -> Notice>,
}

impl Found {
    /// For what has no fields.
    pub fn plain(text: Outcome<Text>) -> Self {
        let is_page = text.as_ref().is_ok_and(|text| text.is_page);
        let record = text.map(Text::into_record);
        Self { id: None, record, is_page, value: Value::Missing, present: 0, doubt: None }
    }

    pub fn malformed(cause: String) -> Self {
        Self::plain(Err(Problem::Malformed(cause)))
    }
}

impl Fields {
    pub fn new(options: &DocumentOptions, preferred: Option<&str>) -> Result<Self> {
        if options.text_fields.len() > MAX_TEXT_FIELDS {
            return Err(Error::invalid(format!(
                "at most {MAX_TEXT_FIELDS} text fields can be named"
            )));
        }
        let texts = Vec::from_iter(options.text_fields.iter().map(|name| FieldPath::new(name)));
        Ok(Self {
            texts: if texts.is_empty() { vec![FieldPath::new(DEFAULT_TEXT_FIELD)] } else { texts },
            texts_option: "`DocumentOptions::text_fields`",
            id: FieldPath::new(options.id_field.as_deref().unwrap_or("id")),
            is_id_required: options.id_field.is_some(),
            preferred: preferred.map(FieldPath::new),
            encoding: options.encoding.as_deref().map(encoding_of).transpose()?.unwrap_or_default(),
            pages: match (options.html, options.keep_markup) {
                (true, _) => Pages::All,
                (false, false) => Pages::ThatStartSo,
                (false, true) => Pages::None,
            },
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
    ) -> Result<Vec<usize>, String> {
        let texts = self.texts.iter().map(|path| (path, self.texts_option));
        let id = self.is_id_required.then_some((&self.id, "`DocumentOptions::id_field`"));
        let is_absent = |(path, _): &(&FieldPath, _)| path.column(names.clone()).is_none();
        if let Some((FieldPath { name, .. }, option)) = texts.chain(id).find(is_absent) {
            let some = Vec::from_iter(names.take(FIELDS_LISTED));
            return Err(format!(
                "has no column {name:?}, only {some:?}; name the right one with {option}"
            ));
        }
        let all = self.texts.iter().chain([&self.id]).chain(&self.preferred);
        let mut columns = Vec::from_iter(all.filter_map(|path| path.column(names.clone())));
        columns.sort_unstable();
        columns.dedup();
        Ok(columns)
    }

    pub fn find<'a, N: Node<'a>>(&self, members: &[Member<'a, N>]) -> Found {
        let mut found = Found::plain(Err(Problem::Empty));
        found.record = self
            .find_labels(members, &mut found)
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
                found.present |= 1 << position;
                gathered.push_content(node.content()?, node, '\n')
            };
            path.find(members, &mut take).map_err(|problem| in_field(path, problem))?;
            gathered.end_field(position);
        }
        if found.present & !(1 << self.texts.len()) == 0 {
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
            gathered.push_content(node.content()?, node, '\n')?;
            gathered.end_field(position);
        }
        Ok(gathered.finish())
    }

    /// Sets the id and the value to prefer by.
    fn find_labels<'a, N: Node<'a>>(&self, record: &[Member<'a, N>], found: &mut Found) -> Outcome {
        let id = only_value(&self.id, record)?.map_or(Ok(None), Node::id)?;
        match &id {
            None if self.is_id_required => Err(format!("it has no field {:?}", self.id.name)),
            Some(AnyId::Text(text)) => check_length(text),
            _ => Ok(()),
        }
        .map_err(Problem::Malformed)?;
        if let Some(path) = &self.preferred
            && let Some(node) = only_value(path, record)?
        {
            let value = node.preference()?.map_or(Ok(Value::Missing), |text| Value::parse(&text));
            found.value = value.map_err(Problem::Malformed)?;
            found.present |= 1 << self.texts.len();
        }
        found.id = id;
        Ok(())
    }
}

fn encoding_of(label: &str) -> Result<Encoding> {
    Encoding::labelled(label).ok_or_else(|| {
        Error::invalid(format!(
            "there is no encoding {label:?}; set `DocumentOptions::encoding` to a label such as latin1"
        ))
    })
}

fn only_value<'a, N: Node<'a>>(path: &FieldPath, record: &[Member<'a, N>]) -> Outcome<Option<N>> {
    let mut only = None;
    let found = path.find(record, &mut |node| match only.replace(node) {
        Some(_) => Err(Problem::Malformed("has several values; choose one with [0]".into())),
        None => Ok(()),
    });
    found.map(|()| only).map_err(|problem| in_field(path, problem))
}

fn in_field(path: &FieldPath, problem: Problem) -> Problem {
    match problem {
        Problem::Malformed(cause) => {
            Problem::Malformed(format!("its field {:?} {cause}", path.name))
        }
        other => other,
    }
}
