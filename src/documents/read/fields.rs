//! Which fields are wanted of a record, and what is found in them. Every container's records come
//! through here, so a text is the same in all.

use std::borrow::Cow;
use std::fmt::Write;

use super::decode::Decoder;
use super::node::{Content, Member, Node, Outcome, hex};
use super::page::{Pages, Text};
use super::path::{FieldPath, plain_spelling};
use crate::dedup::Value;
use crate::documents::notice::{MAX_DOCUMENT_BYTES, Notice, Place, Problem};
use crate::documents::options::DocumentOptions;
use crate::id::check_length;
use crate::{AnyId, Error, Result};

/// A record notes which fields it has in one word, with a bit to spare for the preferred one.
const MAX_TEXT_FIELDS: usize = 63;

#[derive(Clone)]
pub struct Fields {
    pub texts: Vec<FieldPath>,
    /// The option that names them, for messages.
    pub texts_option: &'static str,
    pub id: FieldPath,
    pub is_id_required: bool,
    pub preferred: Option<FieldPath>,
    pub decoder: Decoder,
    pub pages: Pages,
    /// Whether a text must also tell how it was divided among fields and items.
    pub is_exact: bool,
    pub has_quotes: bool,
}

/// What a document holds.
pub struct Found<'a> {
    pub id: Option<AnyId>,
    pub text: Outcome<Text<'a>>,
    /// That of the preferred field.
    pub value: Value,
    /// A bit for each text field that it has, and then one for the preferred.
    pub present: u64,
    /// What to tell the user, because the file may mean otherwise.
    pub doubt: Option<fn(Place) -> Notice>,
}

impl<'a> Found<'a> {
    /// For what has no fields.
    pub fn plain(text: Outcome<Text<'a>>) -> Self {
        Self { id: None, text, value: Value::Missing, present: 0, doubt: None }
    }
}

impl Fields {
    pub fn new(options: &DocumentOptions, preferred: Option<&str>) -> Result<Self> {
        if options.text_fields.len() > MAX_TEXT_FIELDS {
            return Err(Error::InvalidArgument(format!(
                "at most {MAX_TEXT_FIELDS} text fields can be named"
            )));
        }
        let texts = Vec::from_iter(options.text_fields.iter().map(|name| FieldPath::new(name)));
        Ok(Self {
            texts: if texts.is_empty() { vec![FieldPath::new("text")] } else { texts },
            texts_option: "`DocumentOptions::text_fields`",
            id: FieldPath::new(options.id_field.as_deref().unwrap_or("id")),
            is_id_required: options.id_field.is_some(),
            preferred: preferred.map(FieldPath::new),
            decoder: Decoder::new(options.encoding.as_deref())?,
            pages: match (options.html, options.keep_markup) {
                (true, _) => Pages::All,
                (false, false) => Pages::ThatStartSo,
                (false, true) => Pages::None,
            },
            is_exact: false,
            has_quotes: !options.no_quotes,
        })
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
            let some = Vec::from_iter(names.take(12));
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

    pub fn find<'a, N: Node<'a>>(&self, record: &[Member<'a, N>]) -> Found<'a> {
        let mut found = Found::plain(Err(Problem::Empty));
        found.text = self.find_labels(record, &mut found).and_then(|()| {
            let mut text =
                Gathered { fields: self, text: Text::default(), division: String::new() };
            for (bit, path) in self.texts.iter().enumerate() {
                path.find(record, &mut |node| {
                    found.present |= 1 << bit;
                    text.push_value(node.content()?, node, '\n')
                })
                .map_err(|problem| in_field(path, problem))?;
                text.mark(format_args!(";"));
            }
            match found.present & !(1 << self.texts.len()) {
                0 => Err(Problem::NoField(self.texts[0].name.clone())),
                _ => Ok(text.finish()),
            }
        });
        found
    }

    /// Sets the id and the value to prefer by.
    fn find_labels<'a, N: Node<'a>>(&self, record: &[Member<'a, N>], found: &mut Found) -> Outcome {
        let id = only_value(&self.id, record)?.map_or(Ok(None), Node::id)?;
        match &id {
            None if self.is_id_required => Err(Problem::NoField(self.id.name.clone()).to_string()),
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

/// A record's text so far.
struct Gathered<'f, 'a> {
    fields: &'f Fields,
    text: Text<'a>,
    /// For exact comparison, the length of each part and how they nest.
    division: String,
}

impl<'a> Gathered<'_, 'a> {
    #[inline]
    fn mark(&mut self, mark: std::fmt::Arguments) {
        if self.fields.is_exact {
            _ = self.division.write_fmt(mark);
        }
    }

    /// Joining makes one text of `("a\nb", "c")` and `("a", "b\nc")`, so the division follows it, after a NUL.
    fn finish(mut self) -> Text<'a> {
        if self.division.split_terminator([',', ';']).count() > 2 && !self.text.words.is_empty() {
            self.text.words.to_mut().extend(["\0", &self.division]);
        }
        self.text
    }

    /// A list counts by its items, and an object by its keys and values in the order of the keys.
    /// A null member counts as absent, since a table cannot tell the two apart.
    fn push_value<N: Node<'a>>(&mut self, content: Content<'a, N>, node: N, gap: char) -> Outcome {
        let Fields { decoder, pages, .. } = *self.fields;
        let plain = |words: Cow<'a, str>| Text { words, is_page: false };
        let is_nested = gap == ' ';
        match content {
            Content::Null if is_nested => {
                self.push(plain("null".into()), gap).map(|()| self.mark(format_args!("n")))
            }
            Content::Null => Ok(()),
            Content::Text(text) => self.push(Text::of(text, pages), gap),
            Content::Bytes(bytes) => match Text::decode(bytes, decoder, pages) {
                Err(_) if is_nested => self.push(plain(hex(bytes).into()), gap),
                text => self.push(text?, gap),
            },
            Content::Number(number) if self.fields.is_exact => self.push(plain(number), gap),
            Content::Number(number) => self.push(plain(plain_spelling(&number).into()), gap),
            Content::List => {
                self.push(Text::default(), gap)?;
                self.mark(format_args!("["));
                node.for_each_item(&mut |item| self.push_value(item.content()?, item, ' '))
                    .map(|()| self.mark(format_args!("]")))
            }
            Content::Object(mut members) => {
                self.push(Text::default(), gap)?;
                self.mark(format_args!("{{"));
                members.sort_by(|a, b| a.0.cmp(&b.0));
                members.dedup_by(|a, b| a.0 == b.0);
                members
                    .into_iter()
                    .try_for_each(|(key, value)| match value.content()? {
                        Content::Null => Ok(()),
                        content => {
                            self.push(plain(key), ' ')?;
                            self.push_value(content, value, ' ')
                        }
                    })
                    .map(|()| self.mark(format_args!("}}")))
            }
        }
    }

    fn push(&mut self, more: Text<'a>, gap: char) -> Outcome {
        self.mark(format_args!("{},", more.words.len()));
        let Text { words, is_page } = &mut self.text;
        *is_page |= more.is_page;
        if words.len() + more.words.len() > MAX_DOCUMENT_BYTES {
            return Err(Problem::TooLarge);
        } else if words.is_empty() {
            *words = more.words;
        } else {
            let words = words.to_mut();
            words.push(gap);
            words.push_str(&more.words);
        }
        Ok(())
    }
}
