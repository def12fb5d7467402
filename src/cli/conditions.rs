//! `--where`.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use hamdex::Filter;

#[derive(Clone)]
struct Condition {
    name: String,
    ranges: Vec<(Bound<i64>, Bound<i64>)>,
}

#[derive(clap::Args)]
pub struct Conditions {
    /// Only the items whose attribute meets this, such as 'time >= 1700000000'; may be repeated. OP is =, !=, <, <=, > or >=
    #[arg(id = "where", long = "where", value_name = "NAME OP NUMBER", value_parser = parse)]
    all: Vec<Condition>,
}

fn parse(text: &str) -> Result<Condition, &'static str> {
    const EXPECTED: &str =
        "expected a name, one of = != < <= > >=, and an integer, as in 'site = 7'";
    let is_operator = |c: char| "=!<>".contains(c);
    let (name, rest) = text.split_at(text.find(is_operator).ok_or(EXPECTED)?);
    let (operator, number) = rest.split_at(rest.find(|c| !is_operator(c)).ok_or(EXPECTED)?);
    let value =
        number.trim().parse().map_err(|_| "expected an integer of 64 bits after the operator; for several conditions, repeat --where")?;
    let ranges = match operator {
        "=" | "==" => vec![(Included(value), Included(value))],
        "!=" => vec![(Unbounded, Excluded(value)), (Excluded(value), Unbounded)],
        "<" => vec![(Unbounded, Excluded(value))],
        "<=" => vec![(Unbounded, Included(value))],
        ">" => vec![(Excluded(value), Unbounded)],
        ">=" => vec![(Included(value), Unbounded)],
        _ => return Err(EXPECTED),
    };
    if name.trim().is_empty() {
        Err(EXPECTED)
    } else {
        Ok(Condition { name: name.trim().into(), ranges })
    }
}

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn filter(&self) -> Filter<'static> {
        let add = |filter: Filter<'static>, own: &Condition| {
            filter.attribute_in_any(&own.name, own.ranges.clone())
        };
        self.all.iter().fold(Filter::new(), add)
    }
}
