fn main() -> Result<(), hamdex::Error> {
    let index = hamdex::Index::<u64>::create("pages.hdx")?;
    index.bulk_load([(1, 0x9525_2712_af93_a816), (2, 0x00c3_99e2_6977_2661)])?;
    println!("{:?}", index.snapshot()?.within(0x9525_2712_af93_a817, 3)?);
    Ok(())
}
