//! The conditions of `--where`.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use crate::Filter;
use crate::formats::parse_attribute;

#[derive(Clone)]
struct Condition {
    name: String,
    ranges: Vec<(Bound<i64>, Bound<i64>)>,
}

#[derive(clap::Args)]
pub struct Conditions {
    /// Only the items whose attribute meets this, such as 'site = 7' or 'time >= 2024-12-31'; may be repeated. OP is =, !=, <, <=, > or >=
    #[arg(id = "where", long = "where", value_name = "NAME OP VALUE", value_parser = parse)]
    all: Vec<Condition>,
}

fn parse(text: &str) -> Result<Condition, String> {
    const EXPECTED: &str = "expected a name, one of = != < <= > >=, and a value, as in 'site = 7'";
    let is_operator = |c: char| "=!<>".contains(c);
    let (name, rest) = text.split_at(text.find(is_operator).ok_or(EXPECTED)?);
    let (operator, number) = rest.split_at(rest.find(|c| !is_operator(c)).ok_or(EXPECTED)?);
    let value = parse_attribute(number)
        .map_err(|error| format!("{error}; for several conditions, repeat --where"))?;
    let ranges = match operator {
        "=" | "==" => vec![(Included(value), Included(value))],
        "!=" => vec![(Unbounded, Excluded(value)), (Excluded(value), Unbounded)],
        "<" => vec![(Unbounded, Excluded(value))],
        "<=" => vec![(Unbounded, Included(value))],
        ">" => vec![(Excluded(value), Unbounded)],
        ">=" => vec![(Included(value), Unbounded)],
        _ => return Err(EXPECTED.into()),
    };
    if name.trim().is_empty() {
        Err(EXPECTED.into())
    } else {
        Ok(Condition { name: name.trim().into(), ranges })
    }
}

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn filter(&self) -> Filter<'static> {
        let mut filter = Filter::new();
        for Condition { name, ranges } in &self.all {
            filter = filter.attribute_in_any(name, ranges.clone());
        }
        filter
    }
}
