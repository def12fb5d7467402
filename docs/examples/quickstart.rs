//! Loads a million fingerprints, reopens the file and queries it.

use hamdex::Index;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("pages.hdx");
    // Stands in for the SimHash of page `id`.
    let fingerprint = |id: u64| id.wrapping_mul(0x9e37_79b9_7f4a_7c15);

    let index = Index::<u64>::create(&path)?;
    let summary = index.bulk_load((0..1_000_000).map(|id| (id, fingerprint(id))))?;
    println!("loaded {} fingerprints", summary.added);
    drop(index);

    let view = Index::<u64>::open_read_only(&path)?.snapshot()?;
    let query = fingerprint(123_456) ^ 0b101;
    println!("within 3 of {query:016x}:");
    for hit in view.within(query, 3)? {
        println!("  id {:>6} at distance {}", hit.id, hit.distance);
    }
    println!("the 5 nearest:");
    for hit in view.nearest(query, 5)? {
        println!("  id {:>6} at distance {}", hit.id, hit.distance);
    }
    Ok(())
}
