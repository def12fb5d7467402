//! Files of format version 1 must open and answer the same in every release.

use hamdex::{Index, Options, Plan};

use crate::reference::*;

/// Computed here, with no random generator whose sequence could change.
fn entries<F: Bits, I: TestId>() -> Model<I, F> {
    let bytes = |number: u64| {
        [0, 1, 2, 3].map(|word| {
            (number / 2 * 4 + word + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes()
        })
    };
    model_of((0..400).map(|number| F::from_bytes(bytemuck::cast(bytes(number)))))
}

fn opens_whole<F: Bits, I: TestId>(tables: u32) {
    let name =
        format!("{}/tests/fixtures/v1/{}-{}.hdx", env!("CARGO_MANIFEST_DIR"), F::BITS, I::KIND);
    let folder = tempfile::tempdir().unwrap();
    let (path, mut model) = (folder.path().join("copy.hdx"), entries::<F, I>());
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
