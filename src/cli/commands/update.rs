//! `hamdex update`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::cli::conditions::Conditions;
use crate::cli::id_list::IdList;
use crate::cli::usage::usage;
use crate::cli::{console, interrupt};
use crate::formats::parse_attribute;
use crate::index::any::AnyWriter;
use crate::{AnyId, AnyIndex, Item, Options};

/// Change attributes or data of items, all or nothing
///
/// What is not named stays as it is. An id that is absent is an error.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hamdex update videos.hdx cat dog --set state=2\n  \
                        hamdex update videos.hdx --where 'owner = 7' --set owner=8\n  \
                        hamdex update videos.hdx cat --set 'data=A grey cat'")]
pub struct Update {
    /// The index file
    index: PathBuf,
    /// The ids to change; - or none, without --where, reads them from standard input, one a line
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Give an attribute a whole number, boolean or time; may be repeated. data=TEXT sets the data, and data= erases it
    #[arg(long, value_name = "NAME=VALUE", required = true, value_parser = parse_assignment)]
    set: Vec<Assignment>,
    #[command(flatten)]
    conditions: Conditions,
}

#[derive(Clone)]
enum Assignment {
    Attribute { name: String, value: i64 },
    Data(String),
}

fn parse_assignment(text: &str) -> Result<Assignment, String> {
    let (name, value) = text.split_once('=').ok_or("expected a name and a value, as in state=2")?;
    match name.trim() {
        "data" => Ok(Assignment::Data(value.into())),
        name => {
            let value = parse_attribute(value)
                .map_err(|error| format!("{error}; for several attributes, repeat --set"))?;
            Ok(Assignment::Attribute { name: name.into(), value })
        }
    }
}

impl Update {
    pub fn run(self, options: &Options) -> Result<()> {
        let change = self.change()?;
        let index = AnyIndex::open_with(&self.index, options)?;
        // A slow pipe must not keep other writers waiting.
        let has_list = self.conditions.is_empty() || !self.ids.is_empty();
        let listed = has_list.then(|| IdList::of_arguments(&self.ids, &index)).transpose()?;

        let mut tx = index.write()?;
        let mut filter = self.conditions.filter();
        if let Some(listed) = &listed {
            self.check_present(listed, &tx)?;
            filter = filter.only(listed.iter());
        }
        let updated = tx.update_matching(&filter, &change)?;
        tx.prepare_commit()?;
        interrupt::begin_commit()?;
        tx.commit()?;

        console::clear_progress();
        console::note(format_args!("updated {}", console::count(updated, "entry")));
        Ok(())
    }

    fn change(&self) -> Result<Item> {
        let mut change = Item::new([]);
        for assignment in &self.set {
            change = match assignment {
                Assignment::Attribute { name, .. } if change.attributes.contains_key(name) => {
                    return Err(usage(format!("--set names {name:?} twice")));
                }
                Assignment::Data(_) if change.given_data().is_some() => {
                    return Err(usage("--set names the data twice"));
                }
                Assignment::Attribute { name, value } => change.attribute(name, *value),
                Assignment::Data(text) => change.data(text.as_str()),
            };
        }
        Ok(change)
    }

    fn check_present(&self, listed: &IdList, tx: &AnyWriter) -> Result<()> {
        for id in listed.iter() {
            interrupt::check()?;
            ensure!(
                tx.get(id)?.is_some(),
                "{} has no id {:?}, so nothing was changed",
                self.index.display(),
                AnyId::from(id).to_string()
            );
        }
        Ok(())
    }
}
