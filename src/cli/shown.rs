//! Rows about entries, with the further columns that `--show` names.

use anyhow::{Context, Result};
use base64::Engine;

use crate::cli::output::{Cell, Printer, Style};
use crate::index::any::AnySnapshot;
use crate::{AnyId, IdRef};

pub struct HitPrinter {
    printer: Printer,
    view: AnySnapshot,
    names: Vec<String>,
}

enum Value {
    Attribute(i64),
    Data(String),
}

impl HitPrinter {
    pub fn new(style: Style, view: &AnySnapshot, names: &[String]) -> Result<Self> {
        // An unknown name must be an error even if nothing is found.
        let any_id = IdRef::parse(view.info().ids, "0").context("0 is an id of either kind")?;
        for name in names.iter().filter(|name| !["data", "data_base64"].contains(&name.as_str())) {
            view.attribute(any_id, name)?;
        }
        Ok(Self { printer: Printer::new(style), view: view.clone(), names: names.to_vec() })
    }

    fn value(&self, id: &AnyId, name: &str) -> Result<Value> {
        let data = || self.view.data(id.into()).map(Option::unwrap_or_default);
        Ok(match name {
            "data" => Value::Data(String::from_utf8(data()?).ok().with_context(|| {
                format!("the data of the id {id} is not text; pass --show data_base64")
            })?),
            "data_base64" => Value::Data(base64::engine::general_purpose::STANDARD.encode(data()?)),
            _ => Value::Attribute(self.view.attribute(id.into(), name)?.unwrap_or_default()),
        })
    }

    pub fn print(&mut self, id: &AnyId, cells: &[(&str, Cell)]) -> Result<()> {
        if self.names.is_empty() {
            return self.printer.print(cells);
        }
        let values =
            self.names.iter().map(|name| self.value(id, name)).collect::<Result<Vec<_>>>()?;
        let more = self.names.iter().zip(&values).map(|(name, value)| match value {
            Value::Attribute(number) => (name.as_str(), Cell::Signed(*number)),
            Value::Data(text) => (name.as_str(), Cell::Text(text)),
        });
        self.printer.print(&Vec::from_iter(cells.iter().copied().chain(more)))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.printer.flush()
    }
}
