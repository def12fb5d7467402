//! Files of older formats must open and answer the same in every release.

use hamdex::{AnyIndex, Id, Index, Options, Plan};

use crate::support::reference::*;

/// Computed here, with no random generator whose sequence could change.
fn entries<F: TestBits, I: TestId>() -> Model<I, F> {
    let bytes = |number: u64| {
        [0, 1, 2, 3].map(|word| {
            (number / 2 * 4 + word + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes()
        })
    };
    model_of((0..400).map(|number| F::from_bytes(bytemuck::cast(bytes(number)))))
}

fn opens_whole<F: TestBits, I: TestId>(tables: u32) {
    let name = format!(
        "{}/tests/fixtures/v1/{}-{}.hdx",
        env!("CARGO_MANIFEST_DIR"),
        F::BITS,
        I::KIND.unwrap()
    );
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("copy.hdx");
    let mut model = entries::<F, I>();
    std::fs::copy(name, &path).unwrap();

    let info = hamdex::check(&path, &Options::new()).unwrap();
    assert_eq!(
        (info.format, info.tables, info.recipe.as_deref()),
        (1, tables, Some("word-pairs@1"))
    );
    let index = Index::<F, I>::open(&path).unwrap();
    let query = model[&I::numbered(9)];
    for _ in 0..2 {
        let view = index.snapshot().unwrap().with_plan(Plan::Tables);
        assert!(view.iter().map(Result::unwrap).eq(model.clone()));
        assert_eq!(plain(view.nearest(query, 50).unwrap()), search(&model, query, 50, F::BITS));
        model.insert(I::numbered(1001), query);
        index.bulk_load([(I::numbered(1001), query)]).unwrap();
    }
}

#[test]
fn version_1_of_each_width_and_kind_of_id() {
    opens_whole::<u64, u64>(4);
    opens_whole::<u64, String>(3);
    opens_whole::<u128, u64>(8);
    opens_whole::<u128, String>(5);
    opens_whole::<[u8; 32], u64>(16);
    opens_whole::<[u8; 32], String>(9);
}

/// The answers to every kind of query, as text.
fn answers(index: &AnyIndex) -> String {
    let view = index.snapshot().unwrap();
    let info = view.info();
    let entries = Vec::from_iter(view.iter().map(Result::unwrap));
    let queries = Vec::from_iter(entries.iter().step_by(20).flat_map(|entry| entry.1.clone()));
    let by_plan = [Plan::Tables, Plan::Scan].map(|plan| {
        let query = || view.with_plan(plan).query();
        let mut pairs = Vec::from_iter(query().radius(3).pairs().unwrap().map(Result::unwrap));
        pairs.sort();
        let graph = Vec::from_iter(query().radius(2).graph().map(Result::unwrap));
        let hits = (query().radius(5).near_each(&queries), view.query().k(9).near_each(&queries));
        (pairs, graph, query().radius(3).clusters().unwrap(), hits.0.unwrap(), hits.1.unwrap())
    });
    assert!(by_plan[0] == by_plan[1] && !by_plan[0].0.is_empty());
    let facts = (info.bits, info.ids, info.tables, info.entries, info.highest_id, info.recipe);
    format!("{facts:?} {entries:?} {:?} {:?}", by_plan[0], view.get(entries[7].0.to_ref()).unwrap())
}

#[test]
fn every_fixture_answers_the_same_before_and_after_its_upgrade() {
    let fixtures = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures"))
        .sort_by_file_name();
    let is_older_index = |path: &std::path::PathBuf| {
        path.extension().is_some_and(|end| end == "hdx") && !path.parent().unwrap().ends_with("v3")
    };
    let fixtures = fixtures.into_iter().map(|entry| entry.unwrap().into_path());
    let fixtures = Vec::from_iter(fixtures.filter(is_older_index));
    assert!(fixtures.len() >= 28);
    for (number, fixture) in fixtures.into_iter().enumerate() {
        let folder = tempfile::tempdir().unwrap();
        let [path, backup] = ["copy.hdx", "backup.hdx"].map(|name| folder.path().join(name));
        std::fs::copy(&fixture, &path).unwrap();
        // With no memory, the conversion goes to a temporary file.
        let options = Options::new().memory([0, 1 << 30][number / 2 % 2]);
        let reader = AnyIndex::open_read_only_with(&path, &options).unwrap();
        let before = answers(&reader);
        reader.backup(&backup).unwrap();
        assert!(hamdex::check(&path, &options).unwrap().format < 3);
        assert!(std::fs::read(&path).unwrap() == std::fs::read(&fixture).unwrap());

        let writer = AnyIndex::open_with(&path, &options).unwrap();
        if number % 3 == 0 { writer.compact() } else { writer.write().unwrap().commit() }.unwrap();
        assert_eq!(
            [&path, &backup].map(|file| hamdex::check(file, &options).unwrap().format),
            [3; 2]
        );
        for index in [reader, writer, AnyIndex::open_with(&backup, &options).unwrap()] {
            assert!(answers(&index) == before, "{fixture:?}");
        }
    }
}
