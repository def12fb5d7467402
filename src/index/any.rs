//! The handles of an [`AnyIndex`](crate::AnyIndex), for the parts of the crate that open any file.

use super::loader::Loader;
use super::query::Query;
use super::snapshot::Snapshot;
use super::writer::Writer;
use crate::AnyId;

pub type AnySnapshot = Snapshot<Vec<u8>, AnyId>;
pub type AnyQuery = Query<'static, Vec<u8>, AnyId>;
pub type AnyWriter<'a> = Writer<'a, Vec<u8>, AnyId>;
pub type AnyLoader = Loader<Vec<u8>, AnyId>;
