//! The Rust program that the README shows. The shell's and Python's examples are run from `python/`.

include!("../docs/examples/first.rs");

/// It is alone in its program, since it changes the folder of the whole process.
#[test]
fn the_readme_s_program_runs() {
    let blocks = include_str!("../README.md").split("```rust\n").skip(1);
    let programs = blocks.map(|block| block.split_once("```").unwrap().0);
    assert!(programs.eq([include_str!("../docs/examples/first.rs")]));

    let folder = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    main().unwrap();
    let stored = hamdex::Index::<u64>::open_read_only("pages.hdx").unwrap().snapshot().unwrap();
    assert_eq!(stored.within(0x9525_2712_af93_a817, 3).unwrap()[0].id, 1);
}
