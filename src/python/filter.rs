//! A filter, put together one condition at a time.

use std::ops::Bound;

use hamdex::IdRef;
use pyo3::prelude::*;

use crate::arrays::Ids;

#[pyclass(frozen, module = "hamdex._native")]
pub struct Filter(pub hamdex::Filter<'static>);

/// One end of a span of ids.
#[derive(FromPyObject)]
enum End {
    Number(u64),
    Text(String),
}

impl End {
    fn id(&self) -> IdRef<'_> {
        match self {
            Self::Number(number) => IdRef::Number(*number),
            Self::Text(text) => IdRef::Text(text),
        }
    }
}

#[pymethods]
impl Filter {
    #[new]
    fn new() -> Self {
        Self(hamdex::Filter::new())
    }

    /// Keeps these ids, or all others.
    fn ids(&self, py: Python, ids: Ids, keeps: bool) -> PyResult<Self> {
        let filter = self.0.clone();
        let ids = ids.as_slice()?;
        Ok(Self(
            py.detach(|| if keeps { filter.only(ids.iter()) } else { filter.except(ids.iter()) }),
        ))
    }

    /// The same for the ids from `start` up to, but without, `stop`.
    fn span(&self, start: Option<End>, stop: Option<End>, keeps: bool) -> Self {
        let start = start.as_ref().map_or(Bound::Unbounded, |end| Bound::Included(end.id()));
        let stop = stop.as_ref().map_or(Bound::Unbounded, |end| Bound::Excluded(end.id()));
        let filter = self.0.clone();
        if keeps {
            Self(filter.range::<IdRef>((start, stop)))
        } else {
            Self(filter.except_range::<IdRef>((start, stop)))
        }
    }

    /// The same for every so many numbers from `least` to `most`.
    fn steps(&self, least: u64, most: u64, step: u64, keeps: bool) -> Self {
        let is_among =
            move |id: u64| (least..=most).contains(&id) && (id - least).is_multiple_of(step);
        let filter = if keeps { self.0.clone().range(least..=most) } else { self.0.clone() };
        Self(filter.predicate(move |id| id.number().is_some_and(is_among) == keeps))
    }

    /// Each range is its least and its greatest value.
    fn attribute(&self, name: &str, ranges: Vec<(i64, i64)>) -> Self {
        let ranges = ranges.into_iter().map(|(least, most)| least..=most);
        Self(self.0.clone().attribute_in_any(name, ranges))
    }
}
