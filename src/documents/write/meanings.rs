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
use crate::documents::read::arrow_file::ArrowFile;
use crate::documents::read::source::{Source, Splitting};

/// A column's name, and all that is known of it.
type Meaning = (String, String);

pub fn check_alike(sources: impl Iterator<Item = Result<Source>>) -> Result<()> {
    let mut first = None;
    for source in sources {
        // What is wrong with a source is said when it is read.
        let source = source?;
        let Ok(own) = meanings(&source) else { continue };
        let (place, others) = first.get_or_insert_with(|| (source.place.clone(), own.clone()));
        let differs = |&column: &usize| own.get(column) != others.get(column);
        let column = (0..own.len().max(others.len())).find(differs);
        if let Some((name, _)) = column.and_then(|column| own.get(column).or(others.get(column))) {
            return Err(source.place.invalid(format!(
                "its schema differs from that of {place}, in the type, metadata or position of the \
                 column {name:?}; write to a folder"
            )));
        }
    }
    Ok(())
}

fn meanings(source: &Source) -> Result<Vec<Meaning>> {
    if source.splitting == Splitting::Arrow {
        let schema = ArrowFile::open(&source.place.path, source.open_seekable()?)?.schema;
        let metadata =
            HashMap::from_iter(schema.metadata().iter().map(|(key, value)| (&**key, &**value)));
        let meaning = |field: &Field| {
            format!(
                "{} {} {} {:?}",
                field.data_type(),
                field.is_nullable(),
                kind(field),
                described(&metadata, field.name())
            )
        };
        return Ok(schema
            .fields()
            .iter()
            .map(|field| (field.name().clone(), meaning(field)))
            .collect());
    }
    let file = super::parquet::open(source)?;
    let facts = file.metadata().file_metadata();
    let pairs = facts.key_value_metadata().into_iter().flatten();
    let metadata =
        HashMap::from_iter(pairs.filter_map(|pair| Some((&*pair.key, pair.value.as_deref()?))));
    let schema = parquet_to_arrow_schema(facts.schema_descr(), facts.key_value_metadata()).ok();
    let meaning = |stored: &parquet::schema::types::TypePtr| {
        let field = schema.as_ref().and_then(|schema| schema.field_with_name(stored.name()).ok());
        let described = described(&metadata, stored.name());
        (stored.name().into(), format!("{stored:?} {:?} {described:?}", field.map(kind)))
    };
    Ok(facts.schema().get_fields().iter().map(meaning).collect())
}

/// An Arrow type and its metadata, without what only says how it is held in memory.
fn kind(field: &Field) -> String {
    fn of_type(own: &DataType) -> String {
        use DataType::*;
        match own {
            Dictionary(_, values) => of_type(values),
            Utf8 | LargeUtf8 | Utf8View => "text".into(),
            Binary | LargeBinary | BinaryView => "bytes".into(),
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) | Map(item, _) => {
                kind(item)
            }
            FixedSizeList(item, length) => format!("{length} of {}", kind(item)),
            Struct(members) => format!("{:?}", Vec::from_iter(members.iter().map(|own| kind(own)))),
            other => other.to_string(),
        }
    }
    format!("{} {:?}", of_type(field.data_type()), BTreeMap::from_iter(field.metadata().iter()))
}

/// What `datasets`, Spark and GeoParquet say of a column beyond its type.
fn described(metadata: &HashMap<&str, &str>, column: &str) -> [Value; 3] {
    let parsed =
        |key| metadata.get(key).and_then(|json| json.parse::<Value>().ok()).unwrap_or_default();
    let feature = parsed("huggingface")["info"]["features"][column].clone();
    let spark = parsed("org.apache.spark.sql.parquet.row.metadata");
    let field = spark["fields"].as_array().into_iter().flatten().find(|own| own["name"] == column);
    [
        if feature.to_string().contains("\"names\"") { feature } else { Value::Null },
        field.map(|own| own["metadata"]["ml_attr"].clone()).unwrap_or_default(),
        parsed("geo")["columns"][column]["crs"].clone(),
    ]
}
