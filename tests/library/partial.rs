//! A write changes what it names. The model tests have the rest.

use hamdex::{Error, Index, Item, MAX_FINGERPRINTS, Options};

fn multi(options: Options) -> Index<u64> {
    Index::temporary(std::env::temp_dir(), &options.multi(true)).unwrap()
}

fn fingerprints(index: &Index<u64>, id: u64) -> Vec<u64> {
    index.snapshot().unwrap().item(id).unwrap().unwrap().fingerprints
}

#[test]
fn plain_loads_keep_data_unless_they_give_it_empty() {
    // The first count goes to the journal, and the second makes a segment.
    for count in [10, 5000] {
        let index = Index::<u64>::temporary(std::env::temp_dir(), &Options::new()).unwrap();
        let with_data = || {
            let items = index.snapshot().unwrap().query().items();
            items.filter(|item| item.as_ref().unwrap().1.data == b"kept").count() as u64
        };
        index.load_items((0..count).map(|id| (id, Item::new([id]).data("kept")))).unwrap();
        index.bulk_load((0..count).map(|id| (id, !id))).unwrap();
        assert_eq!((with_data(), fingerprints(&index, 3)), (count, vec![!3]));

        let erasing = |id| Item::new([id]).data("");
        let first_half = |id| if id < count / 2 { erasing(id) } else { Item::new([id]) };
        index.load_items((0..count).map(|id| (id, first_half(id)))).unwrap();
        assert_eq!(with_data(), count / 2);
        index.load_items((0..count).map(|id| (id, erasing(id)))).unwrap();
        assert_eq!(with_data(), 0);
    }
}

#[test]
fn an_item_that_was_read_gives_its_data() {
    let index = multi(Options::new());
    index.insert_item(1, &Item::new([1]).data("old")).unwrap();
    let mut item = index.snapshot().unwrap().item(1).unwrap().unwrap();
    item.data.clear();
    index.insert_item(1, &item).unwrap();
    assert_eq!(index.snapshot().unwrap().data(1).unwrap(), Some(Vec::new()));
}

#[test]
fn writes_that_share_a_commit_stay_apart() {
    let index = &multi(Options::new().attributes(["state"]));
    let item = |fingerprint| Item::new([fingerprint]).attribute("state", 1);
    for id in 0..20 {
        // While this has the turn, the threads' changes gather for one commit.
        let holder = index.write().unwrap();
        std::thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || index.insert_item(id, &item(thread)).unwrap());
                scope.spawn(move || index.append(100 + id, item(thread)).unwrap());
                scope.spawn(move || index.insert(200 + id, thread).unwrap_err());
            }
            std::thread::sleep(std::time::Duration::from_millis(5));
            drop(holder);
        });
        assert_eq!(fingerprints(index, id).len(), 1);
        assert_eq!(fingerprints(index, 100 + id).len(), 4);
    }
    assert!(index.update(0, &Item::new([]).attribute("state", 2)).unwrap());
    assert!(!index.update(200, &Item::new([]).attribute("state", 2)).unwrap());
    assert_eq!(index.snapshot().unwrap().info().highest_id, Some(119));
}

/// Rewriting the item for each frame would take hours.
#[test]
fn items_grow_frame_by_frame_up_to_their_limit() {
    let index = multi(Options::new().tables(0));
    let most = MAX_FINGERPRINTS as u64;
    let mut tx = index.write().unwrap();
    for frame in 0..most {
        tx.insert(1, frame).unwrap();
        if frame % 10 == 0 {
            tx.append(2, !frame).unwrap();
        }
    }
    assert!(matches!(tx.append(1, 0), Err(Error::InvalidArgument(_))));
    tx.commit().unwrap();
    assert!(matches!(index.append(1, 0), Err(Error::InvalidArgument(_))));

    let mut loader = index.load().unwrap();
    loader.append().unwrap();
    loader.push(1, 0).unwrap();
    assert!(matches!(loader.commit(), Err(Error::InvalidArgument(_))));
    assert!(fingerprints(&index, 1).into_iter().eq(0..most));
    assert!(fingerprints(&index, 2).into_iter().eq((0..most).step_by(10).map(|frame| !frame)));
}

/// Listing the pairs that share the first frames would take minutes.
#[test]
fn frames_that_all_videos_share_are_not_paired() {
    const VIDEOS: u64 = 30_000;
    let index = multi(Options::new());
    let own = |video: u64, frame: u64| fastrand::Rng::with_seed(video / 2 * 8 + frame).u64(..);
    let frames = |video| [0, u64::MAX, own(video, 0), own(video, 1)];
    index.load_items((0..VIDEOS).map(|video| (video, Item::new(frames(video))))).unwrap();

    let view = index.snapshot().unwrap();
    let query = |count| view.query().radius(2).matched(count);
    let pairs = query(3).pairs().unwrap().map(Result::unwrap);
    let mut pairs = Vec::from_iter(pairs.map(|pair| vec![pair.a, pair.b]));
    pairs.sort();
    assert!(pairs == Vec::from_iter((0..VIDEOS).step_by(2).map(|video| vec![video, video + 1])));
    assert!(query(4).clusters().unwrap() == pairs);
    assert!(query(2).clusters().unwrap() == [Vec::from_iter(0..VIDEOS)]);
}

#[test]
fn what_makes_no_sense_is_refused() {
    let index = Index::<u64>::temporary(std::env::temp_dir(), &Options::new()).unwrap();
    index.insert(1, 1).unwrap();
    let view = index.snapshot().unwrap();
    for (outcome, cause) in [
        (index.append(1, 2), "appending needs an index made with"),
        (index.load().unwrap().append(), "appending needs an index made with"),
        (index.load().unwrap().attribute("state", 1), "there is no attribute"),
        (index.update(1, &Item::new([2, 3])).map(drop), "has 2 fingerprints"),
        (view.query().matched(2).near(1).map(drop), "only pairs and clusters"),
        (view.query().matched(2).together(&[1]).map(drop), "only pairs and clusters"),
        (view.query().matched(0).clusters().map(drop), "at least 1"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
