//! What the values of each column mean, which two files must agree on to be written as one.
//!
//! Parquet's own schema does not say it all: 5,000 is an `INT64` whether it counts seconds or
//! milliseconds, and the names of a column's labels are in the writer's metadata.

use std::collections::{BTreeMap, HashMap};

use arrow_schema::{DataType, Field};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::file::reader::FileReader;
use serde_json::Value;

use crate::Result;
use crate::documents::read::source::{Source, Splitting};

/// All that is known of one column.
#[derive(Clone, PartialEq)]
struct Meaning {
    column: String,
    /// It is only compared, and never shown.
    description: String,
}

/// Refuses Parquet or Arrow files whose columns differ from those of the first.
pub fn check_alike(sources: impl Iterator<Item = Result<Source>>) -> Result<()> {
    let mut first = None;
    for source in sources {
        let source = source?;
        // What is wrong with a source is said when it is read.
        let Ok(columns) = meanings(&source) else { continue };
        let (first_place, first_columns) =
            first.get_or_insert_with(|| (source.location.clone(), columns.clone()));
        if let Some(Meaning { column, .. }) = first_difference(&columns, first_columns) {
            return Err(source.location.invalid(format!(
                "its schema differs from that of {first_place}, in the type, metadata or position of the \
                 column {column:?}; write to a folder"
            )));
        }
    }
    Ok(())
}

/// The first of `columns` that differs from its counterpart, or else the first that they lack.
fn first_difference<'a>(columns: &'a [Meaning], others: &'a [Meaning]) -> Option<&'a Meaning> {
    let count = columns.len().max(others.len());
    let number = (0..count).find(|&number| columns.get(number) != others.get(number))?;
    columns.get(number).or(others.get(number))
}

fn meanings(source: &Source) -> Result<Vec<Meaning>> {
    match source.splitting {
        Splitting::Arrow => arrow_meanings(source),
        _ => parquet_meanings(source),
    }
}

fn arrow_meanings(source: &Source) -> Result<Vec<Meaning>> {
    let schema = super::arrow::open(source)?.schema;
    let metadata = schema.metadata().iter().map(|(key, value)| (&**key, &**value)).collect();
    let meaning = |field: &Field| Meaning {
        column: field.name().clone(),
        description: format!(
            "{} {} {} {:?}",
            field.data_type(),
            field.is_nullable(),
            describe_field(field),
            annotations(&metadata, field.name())
        ),
    };
    Ok(schema.fields().iter().map(|field| meaning(field)).collect())
}

fn parquet_meanings(source: &Source) -> Result<Vec<Meaning>> {
    let file = super::parquet::open(source)?;
    let facts = file.metadata().file_metadata();
    let pairs = facts.key_value_metadata().into_iter().flatten();
    let metadata = pairs.filter_map(|pair| Some((&*pair.key, pair.value.as_deref()?))).collect();
    let schema = parquet_to_arrow_schema(facts.schema_descr(), facts.key_value_metadata()).ok();

    let meaning = |stored: &parquet::schema::types::TypePtr| {
        let field = schema.as_ref().and_then(|schema| schema.field_with_name(stored.name()).ok());
        let annotations = annotations(&metadata, stored.name());
        Meaning {
            column: stored.name().into(),
            description: format!("{stored:?} {:?} {annotations:?}", field.map(describe_field)),
        }
    };
    Ok(facts.schema().get_fields().iter().map(meaning).collect())
}

/// A field's Arrow type and its metadata.
fn describe_field(field: &Field) -> String {
    let metadata = BTreeMap::from_iter(field.metadata().iter());
    format!("{} {metadata:?}", describe_type(field.data_type()))
}

/// An Arrow type, without what only says how it is held in memory.
fn describe_type(data_type: &DataType) -> String {
    use DataType::*;
    match data_type {
        Dictionary(_, values) => describe_type(values),
        Utf8 | LargeUtf8 | Utf8View => "text".into(),
        Binary | LargeBinary | BinaryView => "bytes".into(),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | Map(item, _) => {
            describe_field(item)
        }
        FixedSizeList(item, length) => format!("{length} of {}", describe_field(item)),
        Struct(members) => {
            let members: Vec<_> = members.iter().map(|member| describe_field(member)).collect();
            format!("{members:?}")
        }
        other => other.to_string(),
    }
}

/// What `datasets`, Spark and GeoParquet each say of a column beyond its type.
fn annotations(metadata: &HashMap<&str, &str>, column: &str) -> [Value; 3] {
    let parsed =
        |key| metadata.get(key).and_then(|json| json.parse::<Value>().ok()).unwrap_or_default();

    let feature = parsed("huggingface")["info"]["features"][column].clone();
    let class_names = if feature.to_string().contains("\"names\"") { feature } else { Value::Null };

    let spark = parsed("org.apache.spark.sql.parquet.row.metadata");
    let mut fields = spark["fields"].as_array().into_iter().flatten();
    let field = fields.find(|field| field["name"] == column);
    let attributes = field.map(|field| field["metadata"]["ml_attr"].clone()).unwrap_or_default();

    let coordinate_system = parsed("geo")["columns"][column]["crs"].clone();
    [class_names, attributes, coordinate_system]
}
