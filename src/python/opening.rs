//! What a new index is to be like, and what an open one is like.

use std::path::Path;

use hamdex::text::Recipe;
use hamdex::{AnyIndex, Error, IdKind, Options, Result, Width};
use pyo3::prelude::*;

use crate::error::invalid;

/// What the caller asks of a new index.
#[derive(FromPyObject)]
pub struct Blueprint {
    bits: u32,
    has_text_ids: bool,
    tables: Option<u32>,
    recipe: Option<String>,
    is_multi: bool,
    attributes: Vec<String>,
}

impl Blueprint {
    /// `options` for creating the index.
    pub fn options(&self, options: Options) -> Result<Options> {
        let options = match self.known_recipe() {
            Some(recipe) => recipe.options(options, Width::new(self.bits)?),
            None => self.with_recipe_name(options),
        };
        self.with_shape(options)
    }

    pub fn open_or_create(&self, path: &Path, options: Options) -> Result<AnyIndex> {
        // A recipe chooses the tables of a new index, and demands none of one that exists.
        let wanted = if path.exists() {
            self.with_shape(self.with_recipe_name(options.clone()))?
        } else {
            self.options(options.clone())?
        };
        let index = AnyIndex::open_or_create(path, &wanted).map_err(|error| match error {
            Error::WrongIdKind { .. } | Error::WrongRecipe { .. } => invalid(error.message()),
            other => other,
        })?;
        if self.recipe.is_none() || index.snapshot()?.info().recipe.is_some() {
            return Ok(index);
        }

        // This handle would record the recipe at its next commit, for entries of unknown origin.
        drop(index);
        AnyIndex::open_with(path, &options)
    }

    /// `None` also for a name that the caller has made up.
    fn known_recipe(&self) -> Option<Recipe> {
        self.recipe.as_ref()?.parse().ok()
    }

    fn with_recipe_name(&self, options: Options) -> Options {
        match (self.known_recipe(), &self.recipe) {
            (Some(recipe), _) => options.recipe(recipe),
            (None, Some(name)) => options.recipe(name),
            (None, None) => options,
        }
    }

    fn with_shape(&self, mut options: Options) -> Result<Options> {
        if let Some(tables) = self.tables {
            options = options.tables(tables);
        }
        let width = Width::new(self.bits)?;
        let ids = if self.has_text_ids { IdKind::Text } else { IdKind::Number };
        Ok(options.width(width).ids(ids).multi(self.is_multi).attributes(&self.attributes))
    }
}

/// What never changes about an index.
pub struct Shape {
    pub width: Width,
    pub ids: IdKind,
    pub tables: u32,
    pub is_multi: bool,
    pub attributes: Vec<String>,
}

impl Shape {
    pub fn of(index: &AnyIndex) -> Result<Self> {
        let info = index.snapshot()?.info();
        Ok(Self {
            width: index.width(),
            ids: info.ids,
            tables: info.tables,
            is_multi: info.multi,
            attributes: info.attributes,
        })
    }
}

/// What an index holds at one commit.
#[pyclass(frozen, get_all, module = "hamdex._native")]
pub struct Info {
    entries: u64,
    bits: u32,
    has_text_ids: bool,
    tables: u32,
    recipe: Option<String>,
    is_multi: bool,
    attributes: Vec<String>,
}

impl From<hamdex::Info> for Info {
    fn from(info: hamdex::Info) -> Self {
        Self {
            entries: info.entries,
            bits: info.bits,
            has_text_ids: info.ids == IdKind::Text,
            tables: info.tables,
            recipe: info.recipe,
            is_multi: info.multi,
            attributes: info.attributes,
        }
    }
}
